#include "turns/protocol.hpp"

#include "base/json.hpp"
#include "base/url.hpp"
#include "net/proxy/async_calls.hpp"
#include "resources/brokers/brokers.hpp"

#include <fmt/core.h>

namespace troupe::turns {

namespace {

constexpr std::size_t max_messages = 1000;
constexpr std::size_t max_sent_head_bytes = 32U << 10U;

template <class... Values>
[[noreturn]] void refuse(fmt::format_string<Values...> why, Values&&... values) {
  throw error{errc::bad_request, fmt::format(why, std::forward<Values>(values)...)};
}

/// A part of the changes. An absent one reads as empty, and one of the wrong type is refused.
class part {
public:
  part(const json::value& value, std::string_view name) : value_{value}, name_{name} {}

  [[nodiscard]] part operator[](std::string_view key) const {
    expect(value_.is_object(), "an object");
    return {value_at(value_, {key}), key};
  }

  [[nodiscard]] bool is_absent() const { return value_.is_null(); }

  [[nodiscard]] bool flag() const {
    expect(value_.is_bool(), "true or false");
    return value_ == true;
  }

  [[nodiscard]] std::string text() const {
    expect(value_.is_string(), "a string");
    return text_at(value_, {});
  }

  [[nodiscard]] std::string bytes() const {
    auto decoded = base64_decode(text());
    expect(decoded.has_value(), "base64");
    return std::move(decoded).value_or("");
  }

  [[nodiscard]] wall_time time() const {
    expect(value_.is_int64() && value_.get_int64() >= 0, "a whole number of milliseconds");
    return wall_time{std::chrono::milliseconds{number_at(value_, {})}};
  }

  [[nodiscard]] duration length() const {
    const auto length = time().time_since_epoch();
    expect(length <= max_stored_wait / 1ms * 1ms, "at most 366 days");
    return length;
  }

  void for_each_item(const std::function<void(const part&)>& visit) const {
    expect(value_.is_array(), "a list");
    for (const auto& item : items_at(value_, {}))
      visit({item, name_});
  }

  void for_each_member(const std::function<void(std::string, const part&)>& visit) const {
    expect(value_.is_object(), "an object");
    for (const auto& member : members_at(value_, {}))
      visit(member.key(), {member.value(), member.key()});
  }

private:
  void expect(bool is_so, std::string_view what) const {
    if (!is_so && !is_absent())
      refuse("in the turn's changes, '{}' must be {}", name_, what);
  }

  const json::value& value_;
  std::string_view name_;
};

std::string field_name(std::string name) {
  if (name.empty() || name.size() > ledger::max_field_name_bytes ||
      std::ranges::any_of(name, is_control))
    refuse("the name of the field '{}' must have 1 to {} bytes, and no control character",
           name.substr(0, 80), ledger::max_field_name_bytes);
  return name;
}

ledger::field_changes read_fields(const part& changes) {
  ledger::field_changes fields{changes["clear"].flag()};
  changes["delete"].for_each_item(
      [&](const part& name) { fields.deleted.insert(field_name(name.text())); });
  changes["set"].for_each_member([&](const std::string& name, const part& given) {
    const auto& value = fields.set[field_name(name)] = given.text();
    if (value.size() > ledger::max_field_bytes)
      refuse("the field '{}' exceeds {} MiB; split it into several", name,
             ledger::max_field_bytes >> 20U);
    if (!is_json(value))
      refuse("the field '{}' is no JSON in UTF-8, or is nested more than {} deep", name,
             max_json_depth);
  });
  return fields;
}

ledger::run_outcome read_outcome(const part& run) {
  using enum ledger::call_state;
  const auto name = run["state"].text();
  if (name == "waiting")
    return {waiting, run["until"].is_absent()
                         ? ledger::indefinitely
                         : std::min(run["until"].time(), ledger::indefinitely)};
  if (name == "failed")
    return {.state = dead, .cause = run["cause"].text()};
  if (name != "succeeded" && name != "cancelled")
    refuse("a run's state must be waiting, succeeded, failed or cancelled");
  return {name == "succeeded" ? succeeded : cancelled};
}

/// Reads what a turn sends to others.
class message_reader {
public:
  message_reader(const sender& from, const function_finder& find) : from_{from}, find_{find} {}

  [[nodiscard]] ledger::new_call call(const part& message) const {
    const auto [target, function] = target_of(message);
    ledger::new_call call{.target = target, .request = request_of(message)};
    call.request.body = message["body"].bytes();
    call.delay = message["delay"].length();
    call.depth = call.delay >= new_chain_delay ? 0 : depth();
    const net::ledger_request as_if_posted{.function = from_.function};
    call.reader = as_if_posted.reader();
    call.key = ledger::idempotency_key(as_if_posted.identity(), message["idempotencyKey"].text());
    if (!message["key"].is_absent() && function->source->spec.takes_turns())
      call.actor = key_in(message["key"]);
    return call;
  }

  [[nodiscard]] ledger::new_call child(const part& message) const {
    const auto [target, function] = target_of(message);
    ledger::new_call call{.target = target, .request = request_of(message)};
    if (!function->source->spec.is_workflow())
      refuse("'{}' is no workflow, so it cannot be a child; call it in a step", call.target.name);
    call.request.headers += ledger::pack_headers({{"Content-Type", "application/json"}});
    call.request.body = message["input"].text();
    call.depth = depth();
    call.trigger = runs_backlog;
    call.actor = key_in(message["id"]);
    return call;
  }

  [[nodiscard]] std::pair<object_key, ledger::event> event(const part& message) const {
    const auto topic = message["topic"].text();
    if (const auto why = brokers::built_in.error_in_topic(topic, false); !why.empty())
      refuse("cannot publish to '{}': {}", topic, why);
    return {{from_.function.ns, topic},
            {message["contentType"].text(), message["body"].bytes(), from_.context, depth()}};
  }

  [[nodiscard]] actor_id run(const part& message) const {
    auto function = split_qualified(message["function"].text()).first;
    if (function.empty())
      refuse("in the turn's changes, a run needs its 'function'");
    return {{from_.function.ns, std::move(function)}, key_in(message["id"])};
  }

  [[nodiscard]] ledger::run_signal signal(const part& message) const {
    ledger::run_signal signal{run(message), message["name"].text(),
                              message["value"].is_absent() ? "null" : message["value"].text()};
    ledger::check(signal);
    return signal;
  }

private:
  [[nodiscard]] std::uint32_t depth() const {
    if (from_.depth > max_call_depth)
      refuse("{}", chain_too_deep());
    return from_.depth;
  }

  [[nodiscard]] static std::string key_in(const part& given) {
    auto key = given.text();
    if (const auto why = error_in_key(key); !why.empty())
      refuse("{}", why);
    return key;
  }

  [[nodiscard]] std::pair<object_key, function_ptr> target_of(const part& message) const {
    const object_key target{from_.function.ns, message["function"].text()};
    auto function = find_(target);
    if (!function)
      refuse("there is no function '{}' in the namespace {}", target.name, target.ns);
    return {target, std::move(function)};
  }

  /// As the router would have stored it, had the function posted it.
  [[nodiscard]] ledger::request_record request_of(const part& message) const {
    const auto method = message["method"].is_absent() ? "POST" : message["method"].text();
    const auto path = message["path"].text().empty() ? "/" : message["path"].text();
    net::message_head head;
    head.method = method;
    head.target = path;
    head.host = "localhost";
    const auto target = net::split_target(head);
    if (!net::can_carry(method, "") || !target || !path.starts_with('/') ||
        std::ranges::any_of(path, [](char c) { return c <= ' ' || c > '~'; }) ||
        net::is_load_path(target->path))
      refuse("cannot send '{} {}'; the path must start with a slash, and be percent-encoded",
             method, path);
    auto headers = from_.context;
    message["headers"].for_each_member([&](std::string name, const part& value) {
      if (!net::can_carry(name, value.text()))
        refuse("cannot send the header '{}'", name);
      if (find_header(from_.context, name).empty())
        headers.emplace_back(std::move(name), value.text());
    });
    for (const auto& [name, value] : headers)
      head.headers.push_back({name, value});
    std::string lines;
    net::write_function_request({.request = head,
                                 .target = *target,
                                 .path = target->path,
                                 .request_id = net::client_request_id(head),
                                 .client_address = "127.0.0.1",
                                 .identity = net::identity_of_function(from_.function.name),
                                 .is_admin = true},
                                lines);
    if (lines.size() > max_sent_head_bytes)
      refuse("the path and headers of a send exceed {} bytes", max_sent_head_bytes);
    return ledger::request_of(
        net::call_to_store(lines, head, *target, {.path = target->path, .host = head.host}));
  }

  const sender& from_;
  const function_finder& find_;
};

} // namespace

std::string describe_turn(const ledger::turn& call, const ledger::turn_start& start,
                          duration timeout) {
  constexpr std::array type_names{"call", "alarm", "run"};
  json::object turn{{"type", type_names.at(static_cast<std::size_t>(call.attempt.kind))},
                    {"key", call.actor.key},
                    {"version", std::to_string(start.actor.version)},
                    {"timeout", timeout / 1s},
                    {"complete", start.fields.has_value()}};
  if (start.actor.alarm != wall_time{} && call.attempt.kind != call_kind::alarm)
    turn["alarm"] = start.actor.alarm.time_since_epoch().count();
  if (call.is_stored())
    turn["call"] = call.attempt.call.substr(ledger::id_prefix.size());
  turn["fields"] = start.fields ? object_of_texts(*start.fields) : json::object{};
  return base64_encode(json::serialize(turn));
}

std::string describe_accepted(const ledger::accepted_call& call) {
  json::object body{{"invocationId", ledger::public_id(call.id)}};
  if (!call.run.empty()) {
    body["runId"] = call.run;
    body["isNew"] = !call.is_repeat;
  }
  return json::serialize(body);
}

ledger::turn_changes read_changes(std::string_view text, const sender& from,
                                  const function_finder& find) {
  if (text.size() > max_changes_bytes)
    refuse("{}", changes_too_large());
  const auto document = json_or_null(text);
  if (!document.is_object())
    refuse("the turn's changes must be a JSON object, in base64 if they come in a header");
  const part given{document, "changes"};
  ledger::turn_changes changes{read_fields(given)};
  if (document.get_object().contains("alarm")) {
    changes.alarm =
        given["alarm"].is_absent() ? wall_time{} : std::max(given["alarm"].time(), wall_time{1ms});
    if (changes.alarm > ledger::after(wall_now(), max_stored_wait + 1h))
      refuse("an alarm may be at most 366 days ahead");
  }
  if (const auto lifetime = given["expireIn"]; !lifetime.is_absent())
    changes.lifetime =
        lifetime.length() == 0s ? ledger::actor_record::for_ever : lifetime.length() / 1ms;
  if (const auto run = given["run"]; !run.is_absent())
    changes.run = read_outcome(run);

  const message_reader read{from, find};
  const auto read_each = [&](std::string_view key, auto& list, auto reader) {
    given[key].for_each_item([&](const part& message) {
      if (changes.messages() == max_messages)
        refuse("a turn may send at most {} calls, events and signals", max_messages);
      list.push_back(std::invoke(reader, read, message));
    });
  };
  read_each("send", changes.sends, &message_reader::call);
  read_each("publish", changes.events, &message_reader::event);
  read_each("signal", changes.signals, &message_reader::signal);
  read_each("children", changes.children, &message_reader::child);
  read_each("cancelChildren", changes.cancelled_children, &message_reader::run);
  return changes;
}

} // namespace troupe::turns
