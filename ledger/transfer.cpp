#include "ledger/transfer.hpp"

#include "base/text.hpp"
#include "ledger/alarms.hpp"
#include "ledger/calls.hpp"
#include "ledger/schema.hpp"
#include "ledger/state.hpp"
#include "resources/names.hpp"

namespace troupe::ledger {

namespace {

constexpr std::uint64_t page_rows = 500;
constexpr std::size_t page_bytes = 4U << 20U;

/// Calls `visit` with the name and the field of each column.
template <class Record>
void for_each_field(Record& record, const auto& visit) {
  const auto names = split(Record::columns, ',');
  std::apply(
      [&, name = names.begin()](auto&... field) mutable { (visit(trim(*name++), field), ...); },
      Record::fields(record));
}

/// Bytes are in base64.
template <class Record>
json::object to_json(const Record& record) {
  json::object object;
  for_each_field(record, [&](std::string_view name, const auto& field) {
    if (const argument value{field}; const auto* bytes = std::get_if<std::string_view>(&value))
      object[name] = base64_encode(*bytes);
    else
      object[name] = std::get<std::uint64_t>(value);
  });
  return object;
}

template <class Record>
std::optional<Record> from_json(const json::value& line, std::string_view part) {
  if (!value_at(line, {part}).is_object())
    return std::nullopt;
  Record record;
  for_each_field(record, [&]<class Field>(std::string_view name, Field& field) {
    if constexpr (std::is_same_v<Field, std::string>) {
      auto bytes = base64_decode(text_at(line, {part, name}));
      if (!bytes)
        throw refusal{errc::bad_request, "the ledger's dump is damaged: bad base64"};
      field = std::move(*bytes);
    } else {
      assign_number(field, std::max<std::int64_t>(number_at(line, {part, name}), 0));
    }
  });
  return record;
}

std::string as_line(json::object parts) {
  parts["format"] = migrations().size();
  return json::serialize(parts) + '\n';
}

void check(bool is_whole) {
  if (!is_whole)
    throw refusal{errc::bad_request, "the ledger's dump is damaged: a record is incomplete"};
}

bool fits_request_line(const request_record& request) {
  return !request.method.empty() && (request.path.empty() || request.path.starts_with('/')) &&
         std::ranges::none_of(request.method + request.path + request.host + request.mount,
                              is_control);
}

bool import_call(transaction& ledger, const json::value& line, const std::string& ns,
                 call_record call) {
  const backlog_key key{
      {ns.empty() ? text_at(line, {"namespace"}) : ns, text_at(line, {"function"})},
      text_at(line, {"trigger"})};
  const auto is_run = key.trigger == runs_backlog;
  const auto is_for_actor = is_run || key.trigger == alarms_backlog;
  auto request = from_json<request_record>(line, "request");
  auto answer = from_json<answer_record>(line, "answer");
  check(is_dns_label(key.function.ns) && is_dns_label(key.function.name) &&
        (key.trigger.empty() || is_dns_subdomain(key.trigger) || is_for_actor) &&
        (call.actor.empty() ? !is_for_actor : error_in_key(call.actor).empty()) &&
        call.id.size() == 32 && call.repeat_key.size() <= 33 &&
        call.state <= call_state::cancelled && (call.is_over() || request) &&
        (answer ? call.status >= 200 && call.status < 1000 : call.status == 0) &&
        (!request || fits_request_line(*request)));
  // An alarm comes with its key.
  if ((key.trigger == alarms_backlog && call.is_open()) ||
      ledger.find<call_record>("WHERE id = ?1", {call.id}))
    return false;
  ledger.need_room(call.bytes());
  if (find_by_key(ledger, ledger.backlog(key), call.repeat_key)) {
    if (is_run) // Its id is taken.
      return false;
    call.repeat_key.clear();
  }
  if (call.state == call_state::running)
    call.state = call_state::waiting;
  // The time that it spent in the dump must not make it expire unsent.
  if (call.is_open())
    call.starts = std::max(call.starts, ledger.now);
  // Its history was read later, and may have a signal that it waits for.
  if (is_run && call.is_open() && call.attempts > 0)
    call.due = call.starts = ledger.now;
  insert(ledger, ledger.backlog(key), call, std::move(request), std::move(answer));
  return true;
}

/// A key's fields are on its line, so that they are of one moment.
json::object line_of(transaction& ledger, const actor_record& actor) {
  json::object fields;
  for (const auto& [name, value] : read_all_fields(ledger, actor))
    fields[name] = base64_encode(value);
  return {{"actor", to_json(actor)}, {"fields", std::move(fields)}};
}

bool import_actor(transaction& ledger, const json::value& line, actor_record actor) {
  check(is_dns_label(actor.id.function.ns) && is_dns_label(actor.id.function.name) &&
        error_in_key(actor.id.key).empty() &&
        actor.alarm <= after(ledger.now, 2 * max_stored_wait));
  if (read_actor(ledger, actor.id).serial != 0)
    return false;
  field_changes changes;
  actor.serial = actor.bytes = 0;
  for (const auto& field : members_at(line, {"fields"})) {
    const auto& value = changes.set[field.key()] =
        base64_decode(text_at(field.value(), {})).value_or("");
    check(!value.empty());
    actor.bytes += field.key().size() + value.size();
  }
  ledger.need_room(actor.bytes);
  actor.field_count = changes.set.size();
  actor.version = ++ledger.header().last_serial;
  actor.alarm = set_alarm(ledger, actor.id, actor.alarm); // It may have changed during the dump.
  save(ledger, actor, changes);
  return true;
}

} // namespace

std::string exporter::next_page(transaction& ledger) {
  if (stage_ == stage::actors)
    return next_actors(ledger);
  if (stage_ == stage::calls)
    return next_calls(ledger);
  if (stage_ == stage::keys)
    return next_keys(ledger);
  std::string lines;
  for (const auto& keyspace : ledger.select<keyspace_record>(""))
    if (covers(keyspace.key.ns))
      lines += as_line({{"keyspace", to_json(keyspace)}});
  stage_ = stage::done;
  return lines;
}

std::string exporter::next_actors(transaction& ledger) {
  const auto actors = ledger.select<actor_record>("WHERE serial > ?1 ORDER BY serial LIMIT ?2",
                                                  {last_actor_, page_rows});
  std::string lines;
  for (const auto& actor : actors) {
    if (lines.size() >= page_bytes)
      return lines;
    last_actor_ = actor.serial;
    if (covers(actor.id.function.ns))
      lines += as_line(line_of(ledger, actor));
  }
  if (actors.size() < page_rows)
    stage_ = stage::keys;
  return lines;
}

std::string exporter::next_calls(transaction& ledger) {
  const auto calls = ledger.select<call_record>("WHERE serial > ?1 ORDER BY serial LIMIT ?2",
                                                {last_call_, page_rows});
  std::string lines;
  for (const auto& call : calls) {
    if (lines.size() >= page_bytes)
      return lines;
    last_call_ = call.serial;
    const auto& [function, trigger] = ledger.backlog_of(call).key;
    if (!covers(function.ns))
      continue;
    json::object parts{{"namespace", function.ns},
                       {"function", function.name},
                       {"trigger", trigger},
                       {"call", to_json(call)}};
    if (const auto request = ledger.find<request_record>("WHERE serial = ?1", {call.serial}))
      parts["request"] = to_json(*request);
    if (const auto answer = find_answer(ledger, call))
      parts["answer"] = to_json(*answer);
    lines += as_line(std::move(parts));
  }
  // Up to the very last, or a call might be dumped as ended without the one that it led to.
  if (calls.size() < page_rows)
    stage_ = stage::actors;
  return lines;
}

std::string exporter::next_keys(transaction& ledger) {
  std::string lines;
  // One at a time, since each may be large.
  for (std::uint64_t count = 0; count < page_rows && lines.size() < page_bytes; ++count) {
    auto key =
        ledger.find<key_record>("WHERE (namespace, keyspace, name) > (?1, ?2, ?3) ORDER BY "
                                "namespace, keyspace, name LIMIT 1",
                                {last_key_.keyspace.ns, last_key_.keyspace.name, last_key_.name});
    if (!key) {
      stage_ = stage::keyspaces;
      break;
    }
    if (covers(key->keyspace.ns))
      lines += as_line({{"key", to_json(*key)}});
    last_key_ = std::move(*key);
  }
  return lines;
}

bool import_line(transaction& ledger, const json::value& line, const std::string& ns) {
  if (const auto format = number_at(line, {"format"});
      format < 1 || std::cmp_greater(format, migrations().size()))
    throw refusal{errc::unsupported, "the ledger's dump has format " + std::to_string(format) +
                                         ", which this release does not read; upgrade troupe"};
  if (auto call = from_json<call_record>(line, "call"))
    return import_call(ledger, line, ns, std::move(*call));
  if (auto actor = from_json<actor_record>(line, "actor")) {
    actor->id.function.ns = ns.empty() ? actor->id.function.ns : ns;
    return import_actor(ledger, line, std::move(*actor));
  }
  const auto place = [&](object_key& keyspace) {
    keyspace.ns = ns.empty() ? keyspace.ns : ns;
    check(is_dns_label(keyspace.ns) && is_dns_subdomain(keyspace.name));
  };
  if (auto key = from_json<key_record>(line, "key")) {
    place(key->keyspace);
    check(key->name.size() <= max_key_bytes && key->version > 0);
    ledger.need_room(key->value.size());
    return restore_key(ledger, *key);
  }
  auto keyspace = from_json<keyspace_record>(line, "keyspace").value_or(keyspace_record{});
  place(keyspace.key);
  restore_keyspace(ledger, keyspace);
  return false;
}

} // namespace troupe::ledger
