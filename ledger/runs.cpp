#include "ledger/runs.hpp"

#include "base/json.hpp"
#include "ledger/attempts.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

constexpr std::uint64_t max_signals = 10'000;
constexpr std::size_t max_signal_name_bytes = 256;
/// A field also has room for the rest of its record.
constexpr std::size_t max_value_bytes = max_field_bytes - 8192;

/// In a child's history: the name of the field in which its parent has its end.
constexpr const char* report_field = "report";

std::string as_json(std::string_view text) {
  return json::serialize(json::string{valid_utf8(text)});
}

/// Joined as text, so that a value's numbers keep their digits.
field_changes record_in(const transaction& ledger, const std::string& name,
                        std::string_view members) {
  return {.set = {{name, fmt::format(R"({{{}"at":{}}})", members,
                                     ledger.now.time_since_epoch().count())}}};
}

field_changes next_signal(const transaction& ledger, const actor_record& history,
                          std::string_view members) {
  return record_in(ledger, fmt::format("{}{:020}", signal_prefix, history.news + 1), members);
}

field_changes changes_for(const transaction& ledger, const actor_record& history,
                          const run_signal& signal) {
  return next_signal(ledger, history,
                     fmt::format(R"("name":{},"value":{},)", as_json(signal.name), signal.value));
}

/// As `after_changes`, for a small new field that must be stored whatever the limits.
actor_record with_one_more(actor_record history, const field_changes& changes) {
  const auto& [name, value] = *changes.set.begin();
  ++history.field_count;
  history.bytes += name.size() + value.size();
  return history;
}

/// A run that is under way sees from its count of news that it must go on.
void post(transaction& ledger, const call_record& before, actor_record history,
          const field_changes& changes) {
  ++history.news;
  save(ledger, history, changes);
  // A run whose start is delayed waits on.
  if (before.state != call_state::waiting || before.attempts == 0 || before.due <= ledger.now)
    return;
  auto call = before;
  call.due = call.starts = ledger.now;
  save(ledger, before, call);
}

std::string report_on(transaction& ledger, const call_record& child) {
  if (child.state == call_state::cancelled)
    return R"("state":"cancelled",)";
  auto cause = child.cause;
  // A run that has succeeded is dead all the same if its destination could not be told.
  if (child.status / 100 == 2 && child.reason != endings::run_failed.reason) {
    const auto answer = find_answer(ledger, child);
    if (answer && answer->body.size() <= max_value_bytes && is_json(answer->body))
      return fmt::format(R"("state":"succeeded","value":{},)", answer->body);
    cause = "its output is no JSON, or too large for its parent's history";
  }
  return fmt::format(R"("state":"failed","error":{},)", as_json(cause));
}

/// It cannot refuse, since the child has ended already.
void tell_parent(transaction& ledger, actor_record history, const call_record& child) {
  const auto link = json_or_null(read_field(ledger, history, parent_field).value_or(""));
  const actor_id id{{history.id.function.ns, text_at(link, {"function"})}, text_at(link, {"id"})};
  const auto parent = id.function.name.empty() ? std::nullopt : find_run(ledger, id);
  if (!parent || parent->call.is_over())
    return;
  auto record = read_actor(ledger, id);
  const auto about = fmt::format(R"("child":{},)", as_json(child.actor));
  auto changes = next_signal(ledger, record, about + report_on(ledger, child));
  try {
    record = after_changes(ledger, record, changes);
  } catch (const refusal& why) {
    changes =
        next_signal(ledger, record,
                    about + fmt::format(R"("state":"failed","error":{},)", as_json(why.what())));
    record = with_one_more(record, changes);
  }
  post(ledger, parent->call, record, changes);

  const field_changes note{.set = {{report_field, as_json(changes.set.begin()->first)}}};
  if (!read_field(ledger, history, report_field)) // An earlier one has the same size.
    history = with_one_more(history, note);
  save(ledger, history, note);
}

} // namespace

std::string code_of(const function_version& version) {
  return version.meta.key.name + '@' + version.spec.package_digest.substr(0, 23);
}

std::string version_in(const std::string& code) {
  return code.substr(0, code.find('@'));
}

repeat_key key_of_run(const std::string& id) {
  return {repeat_key::type::run_id, "run\n" + id};
}

std::optional<call_view> find_run(transaction& ledger, const actor_id& run) {
  std::optional<call_view> found;
  const auto mark = mark_of(key_of_run(run.key));
  for (auto& call :
       ledger.select<call_record>("WHERE repeat_key = ?1 AND repeat_key <> ''", {mark.key})) {
    const auto& from = ledger.backlog_of(call).key;
    if (from.trigger != runs_backlog || from.function.ns != run.function.ns ||
        (!run.function.name.empty() && from.function.name != run.function.name))
      continue;
    if (found)
      throw refusal{errc::bad_request,
                    fmt::format("both '{}' and '{}' have a run '{}'; name one with --workflow",
                                found->from.function.name, from.function.name, run.key)};
    found = {from, std::move(call)};
  }
  return found;
}

call_view get_run(transaction& ledger, const actor_id& run) {
  auto found = find_run(ledger, run);
  if (!found)
    throw refusal{errc::not_found, "there is no run '" + run.key + "', or it has expired"};
  return std::move(*found);
}

bool has_steps(transaction& ledger, const actor_record& history) {
  return !read_fields(ledger, history, {.prefix = step_prefix, .limit = 1, .wants_values = false})
              .fields.empty();
}

bool has_runs(transaction& ledger, const function_version& version) {
  return ledger
      .find_number("SELECT serial FROM troupe_actors WHERE code = ?1 AND namespace = ?2 AND "
                   "is_pinned = 1 LIMIT 1",
                   {code_of(version), version.meta.key.ns})
      .has_value();
}

void check(const run_signal& signal) {
  if (signal.name.empty() || signal.name.size() > max_signal_name_bytes)
    throw error{errc::bad_request,
                fmt::format("a signal's name must have 1 to {} bytes", max_signal_name_bytes)};
  if (signal.value.size() > max_value_bytes)
    throw error{errc::too_large, fmt::format("the value of the signal '{}' exceeds {} bytes",
                                             signal.name, max_value_bytes)};
  if (!is_json(signal.value))
    throw error{errc::bad_request, "the value of the signal '" + signal.name + "' is no JSON"};
}

void vet(transaction& ledger, const run_signal& signal) {
  const auto history = read_actor(ledger, signal.to);
  if (history.news >= max_signals)
    throw refusal{errc::too_large,
                  fmt::format("the run '{}' has had {} signals; have it start another",
                              signal.to.key, max_signals)};
  (void)after_changes(ledger, history, changes_for(ledger, history, signal));
}

void send_vetted_signal(transaction& ledger, const call_view& run, const run_signal& signal) {
  const auto history = read_actor(ledger, signal.to);
  const auto changes = changes_for(ledger, history, signal);
  post(ledger, run.call, with_one_more(history, changes), changes);
}

call_view send_signal(transaction& ledger, run_signal signal) {
  auto run = get_run(ledger, signal.to);
  if (run.call.is_over())
    throw refusal{errc::conflict, "the run '" + run.call.actor + "' has ended already"};
  signal.to.function = run.from.function;
  vet(ledger, signal);
  send_vetted_signal(ledger, run, signal);
  return run;
}

void start_child(transaction& ledger, const actor_id& parent, new_call child) {
  const actor_id id{{child.target.ns, split_qualified(child.target.name).first}, child.actor};
  auto history = read_actor(ledger, id);
  if (auto known = find_run(ledger, id)) {
    const auto report = json_or_null(read_field(ledger, history, report_field).value_or(""));
    if (known->call.is_open() ||
        read_field(ledger, read_actor(ledger, parent), text_at(report, {})))
      return;
    if (known->call.is_over())
      tell_parent(ledger, history, known->call);
    else
      redrive(ledger, known->call);
    return;
  }
  add(ledger, std::move(child));
  if (history.serial != 0) // A dump may have its history without its call.
    return;
  const field_changes link{
      .set = {{parent_field, json::serialize(json::object{{"function", parent.function.name},
                                                          {"id", parent.key}})}}};
  history = with_one_more(history, link);
  save(ledger, history, link);
}

bool ask_to_cancel(transaction& ledger, call_record& call) {
  const auto& from = ledger.backlog_of(call).key;
  if (from.trigger != runs_backlog)
    return false;
  const auto history = read_actor(ledger, {from.function, call.actor});
  if (call.attempts == 0 && !has_steps(ledger, history))
    return false;
  if (!read_field(ledger, history, cancel_field)) {
    const auto changes = record_in(ledger, cancel_field, "");
    post(ledger, call, with_one_more(history, changes), changes);
  }
  return true;
}

call_view cancel_run(transaction& ledger, const actor_id& id, bool is_forced) {
  auto run = get_run(ledger, id);
  if (!(is_forced ? cancel_at_once : cancel)(ledger, run.call) &&
      run.call.state != call_state::cancelled)
    throw refusal{errc::conflict,
                  "the run '" + id.key + "' has ended already; 'troupe key delete' removes it"};
  return run;
}

void end_checkpoints(transaction& ledger, const actor_id& run) {
  if (auto history = read_actor(ledger, run); history.serial != 0) {
    history.version = ++ledger.header().last_serial;
    save(ledger, history);
  }
}

call_view retry_run(transaction& ledger, const actor_id& id, bool takes_live_version) {
  auto run = get_run(ledger, id);
  if (run.call.state != call_state::dead)
    throw refusal{errc::conflict, "the run '" + run.call.actor + "' has not failed"};
  if (takes_live_version) {
    auto history = read_actor(ledger, {run.from.function, run.call.actor});
    history.is_pinned = false;
    save(ledger, history);
    run.call.qualifier.clear();
  }
  redrive(ledger, run.call);
  return run;
}

void note_run(transaction& ledger, const object_key& function, const call_record& call) {
  if (call.is_open())
    return;
  auto history = read_actor(ledger, {function, call.actor});
  // An attempt that was given up may still be running.
  history.version = ++ledger.header().last_serial;
  history.is_pinned &= call.state == call_state::dead;
  save(ledger, history);
  tell_parent(ledger, history, call);
}

} // namespace troupe::ledger
