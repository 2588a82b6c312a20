#include "ledger/views.hpp"

#include "ledger/outcomes.hpp"
#include "ledger/runs.hpp"

namespace troupe::ledger {

std::optional<call_view> find_call(transaction& ledger, const std::string& ns,
                                   const std::string& id) {
  auto call = ledger.find<call_record>("WHERE id = ?1", {id});
  if (!call)
    return std::nullopt;
  const auto& from = ledger.backlog_of(*call).key;
  if (!ns.empty() && from.function.ns != ns)
    return std::nullopt;
  return call_view{from, std::move(*call)};
}

std::vector<call_view> list_calls(transaction& ledger, const object_key& function,
                                  std::optional<call_state> state, const list_position& from,
                                  std::uint64_t count, const std::optional<std::string>& trigger) {
  std::vector<call_view> views;
  for (const auto* backlog : ledger.backlogs(function)) {
    if (trigger && *trigger != backlog->key.trigger)
      continue;
    for (const auto& [one, name] : state_names) {
      const auto order = std::tie(backlog->key, one) <=> std::tie(from.backlog, from.state);
      if (std::is_lt(order) || state.value_or(one) != one || views.size() == count)
        continue;
      const auto start = std::is_eq(order) ? from : list_position{};
      for (auto& call : ledger.select<call_record>(
               "WHERE backlog = ?1 AND state = ?2 AND (due, serial) > (?3, ?4) "
               "ORDER BY due, serial LIMIT ?5",
               {backlog->serial, one, start.due, start.serial, count - views.size()}))
        views.push_back({backlog->key, std::move(call)});
    }
  }
  return views;
}

std::vector<backlog_view> list_backlogs(transaction& ledger, const object_key& function) {
  std::vector<backlog_view> views;
  for (const auto* backlog : ledger.backlogs(function)) {
    auto& view = views.emplace_back(backlog_view{*backlog});
    if (backlog->open.calls == 0)
      continue;
    view.running =
        ledger
            .find_number("SELECT count(*) FROM troupe_calls WHERE backlog = ?1 AND state = ?2",
                         {backlog->serial, call_state::running})
            .value_or(0);
    if (const auto oldest = ledger.find<call_record>(
            "WHERE backlog = ?1 AND ended = 0 ORDER BY starts LIMIT 1", {backlog->serial}))
      view.oldest = std::max(ledger.now - oldest->starts, 0ms);
  }
  return views;
}

bool cancel(transaction& ledger, call_record& call) {
  return call.is_open() && (ask_to_cancel(ledger, call) || cancel_at_once(ledger, call));
}

bool cancel_at_once(transaction& ledger, call_record& call) {
  if (!call.is_open())
    return false;
  const auto before = call;
  auto& backlog = ledger.backlog_of(call);
  call.reason = cancelled_reason;
  if (backlog.key.trigger == runs_backlog)
    end_checkpoints(ledger, {backlog.key.function, call.actor});
  if (call.state == call_state::waiting)
    end(ledger, call, call_state::cancelled);
  save(ledger, before, call);
  if (before.state == call_state::waiting && before.attempts > 0) { // Others may wait behind it.
    backlog.paused_until = {};
    ledger.note_due(backlog.key, ledger.now);
  }
  trim_finished(ledger, backlog);
  return true;
}

bool redrive(transaction& ledger, call_record& call) {
  if (call.state != call_state::dead)
    return false;
  const auto before = call;
  call.state = call_state::waiting;
  call.starts = ledger.now;
  const auto rules = rules_of(ledger.catalog, ledger.backlog_of(call).key);
  call.due = rules.is_topic && rules.concurrency == 1 ? wall_time{} : ledger.now;
  call.ended = {};
  call.attempts = call.failures = call.deaths = call.depth = 0;
  call.reason.clear();
  call.cause.clear();
  save(ledger, before, call);
  return true;
}

bool purge(transaction& ledger, call_record& call) {
  if (call.state != call_state::dead)
    return false;
  remove(ledger, call);
  return true;
}

} // namespace troupe::ledger
