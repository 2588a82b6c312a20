#include "api/admin/activity.hpp"

#include "api/admin/handlers.hpp"
#include "api/other_nodes.hpp"
#include "dispatch/lease_view.hpp"
#include "dispatch/route_table.hpp"
#include "dispatch/traffic_meter.hpp"
#include "messages/protocols/fleets.hpp"
#include "messages/text.hpp"

namespace troupe::api {

namespace {

using dispatch::function_figures;

/// Longer than a node waits for its own pool manager.
constexpr duration other_node_limit = 4s;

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

json::object entry_for(const cold_start& start) {
  return {{"time", precise_timestamp(start.time)},
          {"worker", start.worker},
          {"waitingMs", in_milliseconds(start.waiting)},
          {"fetchingMs", in_milliseconds(start.fetching)},
          {"loadingMs", in_milliseconds(start.loading)},
          {"error", valid_utf8(start.error)}};
}

void add_details(dispatch::slot_board& board, std::string_view node, json::object& function) {
  function_figures figures;
  board.meter().read([&](const function_figures& now) { figures = now; });
  auto& seconds = object_at(function, {"seconds"});
  for (const auto& [when, second] : figures.seconds)
    seconds[std::to_string(when)] = span_of(second);
  auto& failures = function["failures"].emplace_array();
  for (const auto& failed : figures.failures)
    failures.push_back(entry_for(failed, node));
  const auto waiting = board.waiting();
  function["routers"].emplace_array().push_back(
      json::object{{"node", node},
                   {"waiting", waiting},
                   {"inFlight", std::max(figures.open, waiting) - waiting},
                   {"calls", figures.calls},
                   {"errors", figures.errors},
                   {"lookups", figures.lookups},
                   {"coalesced", figures.coalesced},
                   {"leases", describe_leases(board)}});
}

json::object calls_by_function(const context& api, const activity_query& query) {
  json::object functions;
  api.config.routes->load()->for_each_function([&](const dispatch::board_ptr& board) {
    if (!query.function_uid.empty() && board->function_uid() != query.function_uid)
      return;
    json::object function;
    board->meter().read([&](const auto& figures) { function = counts_of(figures, query.window); });
    if (!query.function_uid.empty())
      add_details(*board, api.node.name(), function);
    if (function.empty())
      return;
    function["waiting"] = board->waiting();
    functions[board->function_uid()] = std::move(function);
  });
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

json::object workers_of(fleet_survey survey, const activity_query& query, wall_second since) {
  json::object part{{"poolManagers", 1}};
  object_at(part, {"totals"})["coldStarts"] = survey.starts.loading.count();
  for (const auto& [when, count] : survey.starts.per_second)
    if (when >= since)
      object_at(part, {"seconds", std::to_string(when)})["coldStarts"] = count;
  for (auto& [uid, fleet] : survey.fleets) {
    auto& function = object_at(part, {"functions", uid});
    function = {{"workers", fleet.size}, {"coldStarts", fleet.starts.succeeded}};
    if (!fleet.trouble.empty())
      function["trouble"] = valid_utf8(fleet.trouble);
    if (!fleet.hindrance.empty())
      function["hindrance"] = valid_utf8(fleet.hindrance);
    if (query.function_uid.empty())
      continue;
    function["workerList"] = std::move(fleet.workers);
    auto& starts = function["recentColdStarts"].emplace_array();
    for (const auto& start : fleet.starts.recent)
      starts.push_back(entry_for(start));
  }
  return part;
}

json::object own_activity(const context& api, const activity_query& query) {
  // One more, since the asker's second may not be over yet.
  const auto since = this_second() - query.history - 1;
  auto sum = calls_by_function(api, query);
  if (query.history > 0)
    for (const auto& meter : *api.config.meters)
      merge_activity(sum, traffic_of(meter, since));
  try {
    if (api.node.holds_pool_role())
      merge_activity(sum, workers_of(api.node.survey(query.function_uid), query, since));
  } catch (const error& problem) {
    sum["gaps"].emplace_array().push_back(
        gap(api.node.name(), std::string{"the pool manager: "} + problem.what()));
  }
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

json::object gather_activity(const context& api, const activity_query& query) {
  const auto target = "/admin/activity?window=" + std::to_string(query.window) +
                      "&history=" + std::to_string(query.history) +
                      "&uid=" + percent_encode(query.function_uid) + '&';
  auto answers =
      ask_every_node(api.node, target, other_node_limit, [&] { return own_activity(api, query); });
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

void serve_activity(const context& api, request& call) {
  const auto history = std::min<std::uint64_t>(call.number("history"), node_history_seconds);
  call.respond(
      own_activity(api, {call.count("window", function_history_seconds, function_history_seconds),
                         static_cast<wall_second>(history), call.parameter("uid")}));
}

} // namespace troupe::api
