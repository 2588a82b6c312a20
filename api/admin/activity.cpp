#include "api/admin/activity.hpp"

#include "api/admin/handlers.hpp"
#include "api/admin/problems.hpp"
#include "api/other_nodes.hpp"
#include "base/text.hpp"
#include "dispatch/lease_view.hpp"
#include "dispatch/route_table.hpp"
#include "dispatch/traffic_meter.hpp"
#include "messages/protocols/fleets.hpp"
#include "messages/protocols/launcher.hpp"

#include "messages/health.hpp"
#include <cmath>

namespace troupe::api {

namespace {

using dispatch::function_figures;

/// Longer than a node waits for its own pool manager.
constexpr duration other_node_limit = 4s;

/// No function has this uid, so a survey of it has only the figures of the whole node.
constexpr const char* no_function = "-";

json::object span_of(const function_figures::second& span) {
  return {{"calls", span.calls},
          {"errors", span.errors},
          {"totalMs", in_milliseconds(span.total_latency)},
          {"longestMs", in_milliseconds(span.longest_latency)},
          {"waitedMs", in_milliseconds(span.total_wait)}};
}

json::object counts_of(const function_figures& figures, wall_second window) {
  const auto since = this_second() - window;
  function_figures::second recent;
  for (const auto& [when, second] : figures.seconds) {
    if (when <= since)
      continue;
    recent.calls += second.calls;
    recent.errors += second.errors;
    recent.total_latency += second.total_latency;
    recent.longest_latency = std::max(recent.longest_latency, second.longest_latency);
    recent.total_wait += second.total_wait;
  }
  json::object counts{{"calls", figures.calls},
                      {"errors", figures.errors},
                      {"open", figures.open},
                      {"lookups", figures.lookups},
                      {"coalesced", figures.coalesced}};
  if (recent.calls > 0)
    counts["recent"] = span_of(recent);
  return counts;
}

bool has_succeeded_lately(const function_figures& figures) {
  for (const auto since = this_second() - stall_time / 1s;
       const auto& [when, second] : figures.seconds)
    if (when >= since && second.calls > second.errors)
      return true;
  return false;
}

json::object entry_for(const dispatch::failed_call& failed, std::string_view node) {
  return {{"time", precise_timestamp(failed.time)},
          {"node", node},
          {"requestId", valid_utf8(failed.request_id)},
          {"status", failed.status},
          {"reason", failed.reason},
          {"cause", valid_utf8(failed.cause)},
          {"method", valid_utf8(failed.method)},
          {"path", valid_utf8(failed.path)},
          {"worker", failed.worker},
          {"tookMs", in_milliseconds(failed.took)}};
}

json::object entry_for(const dispatch::cause_count& group) {
  return {{"cause", valid_utf8(group.cause)},
          {"count", group.count},
          {"lastTime", precise_timestamp(group.last_time)},
          {"lastRequestId", valid_utf8(group.last_request_id)}};
}

json::object entry_for(const cold_start& start) {
  return {{"time", precise_timestamp(start.time)},
          {"worker", start.worker},
          {"waitingMs", in_milliseconds(start.waiting)},
          {"fetchingMs", in_milliseconds(start.fetching)},
          {"loadingMs", in_milliseconds(start.loading)},
          {"error", valid_utf8(start.error)}};
}

void add_recent(const function_figures& figures, wall_second since, std::string_view node,
                json::object& function) {
  auto& seconds = object_at(function, {"seconds"});
  for (const auto& [when, second] : figures.seconds)
    if (when >= since)
      seconds[std::to_string(when)] = span_of(second);
  auto& failures = function["failures"].emplace_array();
  for (const auto& failed : figures.failures)
    failures.push_back(entry_for(failed, node));
}

void add_details(dispatch::slot_board& board, std::string_view node, json::object& function) {
  function_figures figures;
  board.meter().read([&](const function_figures& now) { figures = now; });
  add_recent(figures, 0, node, function);
  auto& causes = function["causes"].emplace_array();
  for (const auto& group : figures.causes)
    causes.push_back(entry_for(group));
  const auto waiting = board.waiting();
  function["router"] = {{"node", node},
                        {"waiting", waiting},
                        {"inFlight", std::max(figures.open, waiting) - waiting},
                        {"calls", figures.calls},
                        {"errors", figures.errors},
                        {"lookups", figures.lookups},
                        {"coalesced", figures.coalesced},
                        {"leases", describe_leases(board)}};
}

json::object calls_on(dispatch::slot_board& board, const activity_query& query,
                      std::string_view node) {
  json::object function;
  auto is_moving = false;
  board.meter().read([&](const function_figures& figures) {
    function = counts_of(figures, query.window);
    is_moving = has_succeeded_lately(figures);
  });
  if (!query.function_uid.empty())
    add_details(board, node, function);
  if (function.empty())
    return function;
  const auto queue = board.summarize_queue(steady_clock::now(), stall_time);
  function["waiting"] = queue.waiting;
  if (queue.overdue > 0 && !is_moving)
    function["stalled"] = queue.overdue;
  return function;
}

/// The calls to a version count as its function's.
json::object calls_by_function(const context& api, const activity_query& query) {
  json::object functions;
  api.config.routes->load()->for_each_board([&](const dispatch::board_ptr& board) {
    const auto target = board->function();
    if (!target || (!query.function_uid.empty() && target->owner_uid() != query.function_uid))
      return;
    if (auto calls = calls_on(*board, query, api.node.name()); !calls.empty())
      merge_activity(object_at(functions, {target->owner_uid()}), std::move(calls));
  });
  // This node's boards have added up. Those of different nodes are to stay apart.
  if (auto* asked = functions.if_contains(query.function_uid)) {
    auto& function = asked->get_object();
    json::array routers;
    routers.push_back(std::move(function["router"]));
    function.erase("router");
    function["routers"] = std::move(routers);
  }
  json::object part;
  part["functions"] = std::move(functions);
  return part;
}

json::object traffic_of(const dispatch::traffic_meter& meter, wall_second since) {
  const auto figures = meter.read();
  json::object part{{"totals", {{"calls", figures.calls}, {"errors", figures.errors}}}};
  for (const auto& [when, second] : figures.seconds) {
    if (when < since)
      continue;
    auto& entry = object_at(part, {"seconds", std::to_string(when)});
    entry["errors"] = second.errors;
    auto& calls = object_at(entry, {"calls"});
    for (std::size_t i = 0; i < second.calls.size(); ++i)
      if (second.calls.at(i) > 0)
        calls[std::to_string(i)] = second.calls.at(i);
  }
  return part;
}

/// Adds nothing if the launcher does not answer, since the rest of the view does not need it.
void add_usage(const context& api, const std::string& function_uid, json::array& workers) {
  if (workers.empty())
    return;
  const auto reply = attempt([&] { return api.node.measure(function_uid); });
  const auto* measured = std::get_if<workers_measured>(&reply);
  if (measured == nullptr)
    return;
  for (auto& worker : workers) {
    const auto found = measured->workers.find(text_at(worker, {"name"}));
    if (found == measured->workers.end())
      continue;
    const auto& usage = found->second;
    auto& facts = worker.as_object();
    facts["memoryBytes"] = usage.memory_bytes;
    facts["cpuPercent"] = std::round(usage.cpu_percent * 10) / 10;
    if (usage.cpu_seconds)
      facts["cpuSeconds"] = *usage.cpu_seconds;
  }
}

void add_cold_starts(const all_starts& starts, wall_second since, json::object& part) {
  for (const auto& [when, count] : starts.per_second)
    if (when >= since)
      object_at(part, {"seconds", std::to_string(when)})["coldStarts"] = count;
}

json::object workers_of(const context& api, const activity_query& query, wall_second since) {
  auto survey = api.node.survey(query.function_uid);
  json::object part{{"poolManagers", 1}};
  object_at(part, {"totals"})["coldStarts"] = survey.starts.loading.count();
  add_cold_starts(survey.starts, since, part);
  for (auto& [uid, fleet] : survey.fleets) {
    const auto is_pinned = !fleet.pinned_from.empty();
    json::object function{{"workers", fleet.size}, {"coldStarts", fleet.starts.succeeded}};
    if (is_pinned)
      function["pinnedWorkers"] = fleet.size;
    if (!fleet.trouble.empty() && is_pinned)
      object_at(function, {"pinnedTrouble"})[split_qualified(fleet.function.name).second] =
          valid_utf8(fleet.trouble);
    else if (!fleet.trouble.empty())
      function["trouble"] = valid_utf8(fleet.trouble);
    if (!fleet.hindrance.empty())
      function["hindrance"] = valid_utf8(fleet.hindrance);
    if (!query.function_uid.empty()) {
      add_usage(api, uid, fleet.workers);
      function["workerList"] = std::move(fleet.workers);
      auto& starts = function["recentColdStarts"].emplace_array();
      for (const auto& start : fleet.starts.recent)
        starts.push_back(entry_for(start));
    }
    merge_activity(object_at(part, {"functions", is_pinned ? fleet.pinned_from : uid}),
                   std::move(function));
  }
  return part;
}

json::object own_activity(const context& api, const activity_query& query) {
  // One extra second, since the asking node's current second may be behind ours.
  const auto since = this_second() - query.history - 1;
  auto sum = calls_by_function(api, query);
  if (query.history > 0)
    for (const auto& meter : *api.config.meters)
      merge_activity(sum, traffic_of(meter, since));
  try {
    if (api.node.holds_pool_role())
      merge_activity(sum, workers_of(api, query, since));
  } catch (const error& problem) {
    sum["gaps"].emplace_array().push_back(
        gap(api.node.name(), std::string{"the pool manager: "} + problem.what()));
  }
  if (query.history > 0)
    sum["problems"] = problems_of_node(api, sum.contains("poolManagers"));
  return sum;
}

void merge_value(std::string_view key, json::value& sum, json::value& part) {
  if (sum.is_array() && part.is_array()) {
    for (auto& item : part.get_array())
      sum.get_array().push_back(std::move(item));
  } else if (key == "longestMs") {
    sum = std::max(real_at(sum, {}), real_at(part, {}));
  } else if (sum.is_double() || part.is_double()) {
    sum = real_at(sum, {}) + real_at(part, {});
  } else if (sum.is_number()) {
    sum = number_at(sum, {}) + number_at(part, {});
  }
}

} // namespace

json::object recent_seconds_of_node(const context& api, wall_second since) {
  json::object sum;
  if (api.node.holds_pool_role())
    add_cold_starts(api.node.survey(no_function).starts, since, sum);
  for (const auto& meter : *api.config.meters)
    merge_activity(sum, traffic_of(meter, since));
  api.config.routes->load()->for_each_board([&](const dispatch::board_ptr& board) {
    std::optional<function_figures> figures;
    board->meter().read([&](const function_figures& now) {
      if (now.seconds.begin() != now.seconds.end() && std::prev(now.seconds.end())->first >= since)
        figures = now;
    });
    if (const auto target = figures ? board->function() : nullptr) {
      json::object function;
      add_recent(*figures, since, api.node.name(), function);
      merge_activity(object_at(sum, {"functions", target->owner_uid()}), std::move(function));
    }
  });
  return sum;
}

void merge_activity(json::object& sum, json::object part) {
  for (auto& member : part) {
    auto& ours = sum[member.key()];
    auto& theirs = member.value();
    if (ours.is_null())
      ours = std::move(theirs);
    else if (ours.is_object() && theirs.is_object())
      merge_activity(ours.get_object(), std::move(theirs.get_object()));
    else
      merge_value(member.key(), ours, theirs);
  }
}

json::array sum_causes(const json::array& of_all_nodes) {
  std::map<std::string, json::value> by_cause;
  for (const auto& part : of_all_nodes) {
    auto& sum = by_cause[text_at(part, {"cause"})];
    const auto count = number_at(sum, {"count"}) + number_at(part, {"count"});
    if (text_at(part, {"lastTime"}) >= text_at(sum, {"lastTime"}))
      sum = part;
    sum.as_object()["count"] = count;
  }
  std::multimap<std::pair<std::int64_t, std::string>, const json::value*, std::greater<>> ranked;
  for (const auto& [cause, sum] : by_cause)
    ranked.emplace(std::pair{number_at(sum, {"count"}), text_at(sum, {"lastTime"})}, &sum);
  json::array causes;
  for (const auto& [rank, sum] : ranked)
    if (causes.size() < dispatch::max_causes)
      causes.push_back(*sum);
  return causes;
}

json::object gather_activity(const context& api, const activity_query& query) {
  auto answers = ask_every_node(api, query, other_node_limit);
  json::object sum{{"nodes", answers.size()}, {"gaps", json::array{}}};
  for (auto& [node, body, problem] : answers) {
    merge_activity(sum, std::move(body));
    if (!problem.empty())
      sum["gaps"].get_array().push_back(gap(node.identity.name, problem));
  }
  if (auto& gaps = sum["gaps"].get_array(); gaps.empty() && !sum.contains("poolManagers"))
    gaps.push_back(gap(api.node.name(), "no node holds the pool role, which knows the workers"));
  return sum;
}

node_view answer(const context& api, const activity_query& query) {
  return view_of(own_activity(api, query));
}

} // namespace troupe::api
