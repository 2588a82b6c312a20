// The runs of workflows.

#include "ledger/runs.hpp"
#include "api/admin/backlogs.hpp"
#include "api/admin/call_pages.hpp"
#include "api/admin/handlers.hpp"

namespace troupe::api {

namespace {

using ledger::access;
using ledger::call_state;
using ledger::call_view;

/// A run that has failed is a dead letter.
std::string_view state_of_run(call_state state) {
  return name_of(state == call_state::dead ? call_state::failed : state);
}

std::optional<call_state> state_in(const request& call) {
  const auto wanted = call.parameter("state");
  for (const auto& [state, name] : ledger::state_names)
    if (state_of_run(state) == wanted)
      return state;
  if (!wanted.empty())
    throw error{errc::bad_request,
                "state must be waiting, running, succeeded, failed or cancelled"};
  return std::nullopt;
}

actor_id run_in(const request& call) {
  return {{call.required("namespace"), call.parameter("function")},
          valid_utf8(call.required("id"))};
}

json::object entry_for(const call_view& run) {
  const auto& call = run.call;
  json::object entry{{"id", call.actor},
                     {"namespace", run.from.function.ns},
                     {"function", run.from.function.name},
                     {"call", ledger::public_id(call.id)},
                     {"state", state_of_run(call.state)},
                     {"startedAt", precise_timestamp(call.accepted)},
                     {"attempts", call.attempts},
                     {"cause", valid_utf8(call.cause)}};
  if (call.state == call_state::waiting && call.due < ledger::indefinitely)
    entry["dueAt"] = precise_timestamp(call.due);
  if (!call.is_open())
    entry["endedAt"] = precise_timestamp(call.ended);
  return entry;
}

struct whole_run {
  call_view view;
  ledger::actor_record history;
  string_map fields;
};

whole_run read_run(ledger::transaction& records, const actor_id& id) {
  whole_run run{get_run(records, id), {}, {}};
  const auto serial = run.view.call.serial;
  run.view.request = records.find<ledger::request_record>("WHERE serial = ?1", {serial});
  run.view.answer = find_answer(records, run.view.call);
  run.history = read_actor(records, {run.view.from.function, id.key});
  run.fields = read_all_fields(records, run.history);
  return run;
}

/// A record of the history may hold more than is known here, and any of that may be state.
json::object record_for(const std::string& text, bool shows_state) {
  const auto stored = parse_json_cut_at(text, max_json_depth);
  json::object record;
  for (const auto& [name, value] : members_at(stored, {})) {
    if (is_any_of(name, {"kind", "name", "state", "attempts", "startedAt", "endedAt", "until",
                         "timedOut", "child", "at"}) ||
        (shows_state && name == "error"))
      record[name] = value;
    else if (shows_state && is_any_of(name, {"result", "value"}))
      record[name] = member_text(text, name);
  }
  return record;
}

json::object describe(const whole_run& run, bool shows_state) {
  auto entry = entry_for(run.view);
  json::array steps;
  json::array signals;
  for (const auto& [name, text] : run.fields) {
    if (name.starts_with(ledger::signal_prefix))
      signals.push_back(record_for(text, shows_state));
    if (name.starts_with(ledger::step_prefix))
      steps.emplace_back(record_for(text, shows_state)).as_object()["number"] =
          parse_integer<std::uint64_t>(name.substr(name.find('/') + 1)).value_or(0);
    if (name == ledger::parent_field)
      entry["parent"] = json_or_null(text);
  }
  entry["steps"] = std::move(steps);
  entry["signals"] = std::move(signals);
  entry["version"] = ledger::version_in(run.history.code);
  entry["isCancelling"] = run.view.call.is_open() && run.fields.contains(ledger::cancel_field);
  entry["hidesState"] = !shows_state;
  if (shows_state && run.view.request)
    entry["input"] = valid_utf8(run.view.request->body);
  if (shows_state && run.view.answer && run.view.call.state == call_state::succeeded)
    entry["output"] = valid_utf8(run.view.answer->body);
  return entry;
}

} // namespace

void serve_runs(const context& api, request& call) {
  serve_call_page(api, call, state_in(call), runs_backlog, "runs", entry_for);
}

void serve_run(const context& api, request& call) {
  call.respond(describe(
      ledger_of(api).run(access::read,
                         [id = run_in(call)](auto& records) { return read_run(records, id); }),
      call.who().may_read_state));
}

void signal_run(const context& api, request& call) {
  ledger::run_signal signal{run_in(call), call.parameter("signal"), {}};
  while (signal.value.size() <= ledger::max_field_bytes && call.stream().read_some(signal.value)) {
  }
  if (signal.value.empty())
    signal.value = "null";
  check(signal);
  call.respond(entry_for(ledger_of(api).run(
      access::write, [signal](auto& records) { return send_signal(records, signal); })));
}

void cancel_run(const context& api, request& call) {
  call.respond(entry_for(ledger_of(api).run(
      access::write, [id = run_in(call), is_forced = call.flag("force")](auto& records) {
        return ledger::cancel_run(records, id, is_forced);
      })));
}

void retry_run(const context& api, request& call) {
  call.respond(entry_for(ledger_of(api).run(
      access::write, [id = run_in(call), takes_live = call.flag("latest")](auto& records) {
        return ledger::retry_run(records, id, takes_live);
      })));
}

} // namespace troupe::api
