#include "api/admin/backlogs.hpp"

#include "api/admin/exposition.hpp"
#include "api/admin/handlers.hpp"
#include "base/text.hpp"
#include "ledger/runs.hpp"

namespace troupe::api {

namespace {

using view = const ledger::backlog_view&;
using views = std::vector<ledger::backlog_view>;

constexpr duration view_limit = 3s;

std::uint64_t waiting_in(view one) {
  return one.backlog.open.calls - one.running;
}

std::uint64_t bytes_in(view one) {
  return one.backlog.open.bytes + one.backlog.dead.bytes;
}

double oldest_seconds_in(view one) {
  return in_milliseconds(one.oldest) / 1000;
}

json::object entry_for(view one) {
  const auto& backlog = one.backlog;
  return {{"namespace", backlog.key.function.ns},
          {"function", backlog.key.function.name},
          {"trigger", backlog.key.trigger},
          {"waiting", waiting_in(one)},
          {"running", one.running},
          {"deadLetters", backlog.dead.calls},
          {"bytes", bytes_in(one)},
          {"oldestSeconds", oldest_seconds_in(one)},
          {"accepted", backlog.accepted},
          {"attempts", backlog.attempts},
          {"succeeded", backlog.succeeded},
          {"died", backlog.died}};
}

labels labels_of(view one) {
  const auto& [function, trigger] = one.backlog.key;
  return labels{"function_namespace", function.ns}
      .with("function_name", function.name)
      .with("trigger", trigger);
}

/// Empty unless the ledger is full.
std::string lack_of_room(const context& api) {
  if (api.config.ledger == nullptr)
    return {};
  const auto result = attempt([&] {
    return api.config.ledger->run(
        ledger::access::read,
        [](ledger::transaction& records) {
          records.need_room(0);
          return true;
        },
        view_limit);
  });
  const auto* why = std::get_if<failure>(&result);
  return why != nullptr ? why->message : api.config.ledger->trouble();
}

} // namespace

ledger::service& ledger_of(const context& api) {
  if (api.config.ledger == nullptr)
    throw refusal{501, "NotImplemented", no_ledger};
  return *api.config.ledger;
}

outcome<views> read_backlogs(const context& api, const object_key& function) {
  if (api.config.ledger == nullptr)
    return views{};
  return attempt([&] {
    return api.config.ledger->run(
        ledger::access::read,
        [function](ledger::transaction& records) { return list_backlogs(records, function); },
        view_limit);
  });
}

bool may_have_runs(const context& api, const version_ptr& version) {
  if (api.config.ledger == nullptr || !version->spec.snapshot.is_workflow())
    return false;
  return attempt([&] {
           return api.config.ledger->run(
               ledger::access::read,
               [version](ledger::transaction& records) { return has_runs(records, *version); },
               view_limit);
         }) != outcome<bool>{false};
}

void serve_backlogs(const context& api, request& call) {
  const auto found = read_backlogs(api, {call.parameter("namespace"), call.parameter("function")});
  const auto* why = std::get_if<failure>(&found);
  json::array entries;
  if (why == nullptr)
    std::ranges::transform(std::get<views>(found), std::back_inserter(entries), entry_for);
  const auto trouble = why != nullptr ? why->message : lack_of_room(api);
  call.respond({{"ledger", api.config.ledger != nullptr ? api.config.ledger->name() : ""},
                {"trouble", valid_utf8(trouble)},
                {"backlogs", std::move(entries)}});
}

void write_backlogs(const context& api, exposition& out) {
  const auto found = read_backlogs(api, {});
  const auto* all = std::get_if<views>(&found);
  out.gauge("troupe_ledger_up", "1 while the ledger answers, and has room.")
      .add({}, all != nullptr && lack_of_room(api).empty() ? 1 : 0);
  if (all == nullptr)
    return;
  out.gauge("troupe_stored_calls", "Stored calls that wait, run or are dead letters.");
  for (const auto& one : *all) {
    out.add(labels_of(one).with("state", "waiting"), waiting_in(one));
    out.add(labels_of(one).with("state", "running"), one.running);
    out.add(labels_of(one).with("state", "dead"), one.backlog.dead.calls);
  }
  const auto add_each = [&](exposition& family, auto value_of_view) {
    for (const auto& one : *all)
      family.add(labels_of(one), value_of_view(one));
  };
  add_each(out.gauge("troupe_stored_call_bytes", "Their size."), bytes_in);
  add_each(out.gauge("troupe_stored_call_oldest_seconds",
                     "For how long the oldest open call has been due."),
           oldest_seconds_in);
  add_each(out.counter("troupe_stored_calls_accepted_total", "Calls that were stored."),
           [](view one) { return one.backlog.accepted; });
  add_each(out.counter("troupe_stored_call_attempts_total", "Attempts at them that have ended."),
           [](view one) { return one.backlog.attempts; });
  add_each(out.counter("troupe_stored_calls_succeeded_total", "Stored calls that succeeded."),
           [](view one) { return one.backlog.succeeded; });
  add_each(out.counter("troupe_dead_letters_total", "Stored calls that became dead letters."),
           [](view one) { return one.backlog.died; });
}

} // namespace troupe::api
