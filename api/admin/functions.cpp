// The views of functions: the watcher's catalog, joined with the nodes' activity.

#include "api/admin/activity.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "api/admin/series.hpp"
#include "api/other_nodes.hpp"
#include "dispatch/function_meter.hpp"
#include "messages/health.hpp"
#include "messages/protocols/fleets.hpp"
#include "messages/protocols/peers.hpp"
#include "resources/builds.hpp"

namespace troupe::api {

namespace {

std::vector<std::string> state_names() {
  std::vector<std::string> names;
  names.reserve(function_states.size());
  for (const auto& [state, name] : function_states)
    names.emplace_back(name);
  return names;
}

function_signs signs_in(const json::value& activity) {
  function_signs signs{text_at(activity, {"trouble"}),
                       number_at(activity, {"workers"}) > number_at(activity, {"pinnedWorkers"}),
                       number_at(activity, {"recent", "errors"}) > 0,
                       number_at(activity, {"stalled"})};
  for (const auto& one : members_at(activity, {"pinnedTrouble"}))
    signs.trouble_by_version.emplace(one.key(), text_at(one.value(), {}));
  return signs;
}

class function_row {
public:
  function_row(const resolved_function& function, const json::object& activity)
      : function_{&function}, activity_{&value_at(activity, {"functions", function.meta().uid})},
        health_{health_of(function, signs_in(*activity_))} {}

  [[nodiscard]] function_state state() const { return health_.state; }
  [[nodiscard]] const json::value& activity() const { return *activity_; }
  [[nodiscard]] const json::value& recent() const { return value_at(*activity_, {"recent"}); }
  [[nodiscard]] std::int64_t count(std::string_view name) const {
    return number_at(*activity_, {name});
  }
  [[nodiscard]] std::int64_t in_flight() const {
    return std::max<std::int64_t>(count("open") - count("waiting"), 0);
  }

  [[nodiscard]] json::object describe() const {
    const auto& spec = function_->source->spec;
    json::object row{{"namespace", function_->meta().key.ns},
                     {"name", function_->meta().key.name},
                     {"environment", spec.environment},
                     {"executor", troupe::name_of(spec.runs_on)},
                     {"handler", spec.handler->name},
                     {"keyFrom", spec.keyed ? spec.keyed->text() : ""},
                     {"isWorkflow", spec.is_workflow()},
                     {"revision", function_->revision},
                     {"version", function_->version ? function_->version->meta.key.name : ""},
                     {"state", name_of(state())},
                     {"ready", health_.ready.status == condition::truth::yes},
                     {"reason", health_.reason},
                     {"message", health_.message.empty() ? text_at(*activity_, {"hindrance"})
                                                         : valid_utf8(health_.message)},
                     {"inFlight", in_flight()}};
    for (const auto* name :
         {"workers", "waiting", "calls", "errors", "coldStarts", "lookups", "coalesced"})
      row[name] = count(name);
    row["recent"] = {{"calls", number_at(recent(), {"calls"})},
                     {"errors", number_at(recent(), {"errors"})},
                     {"meanMs", mean_of(recent(), "totalMs")},
                     {"maxMs", real_at(recent(), {"longestMs"})},
                     {"meanWaitMs", mean_of(recent(), "waitedMs")}};
    return row;
  }

private:
  const resolved_function* function_;
  const json::value* activity_;
  function_health health_;
};

/// The row's sort key. Smaller keys come first.
std::pair<double, double> rank_of(const function_row& row, std::string_view order) {
  // A function with waiting calls ranks between those in trouble and the healthy ones.
  if (order == "attention" && row.state() >= function_state::warm && row.count("waiting") > 0)
    return {static_cast<double>(function_state::warm) - 0.5, -real_at(row.activity(), {"waiting"})};
  if (order == "attention")
    return {static_cast<double>(std::min(row.state(), function_state::warm)),
            -real_at(row.recent(), {"calls"})};
  if (order == "latency")
    return {-mean_of(row.recent(), "totalMs"), 0};
  if (order == "name")
    return {};
  return {-real_at(row.recent(), {order}), -real_at(row.activity(), {order})};
}

json::object limits_of(const function_spec& spec) {
  return {{"timeoutSeconds",
           (spec.limits.streaming ? spec.limits.streaming->total : spec.limits.timeout) / 1s},
          {"minWorkers", spec.scaling.min_workers},
          {"maxWorkers", spec.scaling.max_workers},
          {"slotsPerWorker", spec.scaling.slots_per_worker},
          {"idleTimeoutSeconds", spec.scaling.idle_timeout / 1s}};
}

wall_second window_of(const request& call) {
  return call.count("window", function_history_seconds, function_history_seconds);
}

} // namespace

std::vector<std::pair<object_key, function_state>> states_of_functions(const context& api) {
  const auto activity = gather_activity(api, {});
  const auto catalog = api.node.catalog();
  std::vector<std::pair<object_key, function_state>> states;
  for (const auto& [key, function] : catalog->functions)
    if (!function->is_pinned())
      states.emplace_back(key, function_row{*function, activity}.state());
  return states;
}

void serve_overview(const context& api, request& call) {
  const auto length = call.count("seconds", 60, node_history_seconds);
  const auto now = this_second();
  const auto catalog = api.node.catalog();
  const auto activity = gather_activity(api, {.history = length});

  std::map<function_state, std::size_t> in_state;
  std::int64_t workers = 0;
  std::int64_t waiting = 0;
  std::int64_t in_flight = 0;
  std::size_t total = 0;
  for (const auto& [key, function] : catalog->functions) {
    if (function->is_pinned())
      continue;
    const function_row row{*function, activity};
    ++total;
    ++in_state[row.state()];
    workers += row.count("workers");
    waiting += row.count("waiting");
    in_flight += row.in_flight();
  }
  json::object functions{{"total", total}};
  for (const auto& [state, name] : function_states)
    functions[name] = in_state[state];
  json::object totals;
  for (const auto* name : {"calls", "errors", "coldStarts"})
    totals[name] = number_at(activity, {"totals", name});
  call.respond(
      {{"time", precise_timestamp(wall_time{now * 1s})},
       {"gaps", items_at(activity, {"gaps"})},
       {"problems", items_at(activity, {"problems"})},
       {"nodes", number_at(activity, {"nodes"})},
       {"functions", std::move(functions)},
       {"workers", workers},
       {"waiting", waiting},
       {"inFlight", in_flight},
       {"routes", catalog->count(kind::http_trigger)},
       {"triggers", catalog->count(kind::time_trigger) + catalog->count(kind::watch_trigger) +
                        catalog->count(kind::queue_trigger)},
       {"environments", catalog->count(kind::environment)},
       {"totals", std::move(totals)},
       {"history", series_of_node(value_at(activity, {"seconds"}), {now - length, length})}});
}

void serve_functions(const context& api, request& call) {
  const paging page{call};
  const auto states = chosen(call, "state", state_names());
  const auto orders = chosen(call, "sort", {"attention", "name", "calls", "errors", "latency"});
  const auto activity = gather_activity(api, {.window = window_of(call)});
  const auto catalog = api.node.catalog();

  std::vector<std::pair<std::pair<double, double>, function_row>> rows;
  for (const auto& [key, function] : catalog->functions)
    if (const function_row row{*function, activity};
        !function->is_pinned() &&
        (page.admits(key) || page.admits(key, searched_text(row.describe()))) &&
        (states.empty() || is_among(states, std::string{name_of(row.state())})))
      rows.emplace_back(rank_of(row, orders.empty() ? "attention" : orders.front()), row);
  std::ranges::stable_sort(rows, {}, [](const auto& one) { return one.first; });
  json::array functions;
  for (const auto& [rank, row] : page.cut(rows))
    functions.push_back(row.describe());
  call.respond({{"functions", std::move(functions)},
                {"total", rows.size()},
                {"gaps", items_at(activity, {"gaps"})}});
}

void serve_function(const context& api, request& call) {
  const auto key = key_in_path(call);
  const auto catalog = api.node.catalog();
  const auto function = find_function(*catalog, key);
  if (!function || function->is_pinned())
    throw error{errc::not_found, "there is no function " + key.text()};
  const auto now = this_second();
  const auto activity = gather_activity(api, {window_of(call), 0, function->meta().uid});
  const function_row row{*function, activity};
  const auto& own = row.activity();
  const auto& spec = function->source->spec;
  paging beside_it;
  beside_it.ns = key.ns;

  auto page = row.describe();
  page["gaps"] = items_at(activity, {"gaps"});
  page["uid"] = function->meta().uid;
  page["package"] = function->history->declared->spec.package;
  page["hasBuild"] = function->history->code && function->history->code->spec.build;
  page["entryPoint"] = spec.entry_point;
  page["limits"] = limits_of(spec);
  page["workerList"] = items_at(own, {"workerList"});
  page["routers"] = items_at(own, {"routers"});
  page["recentColdStarts"] = newest_first(items_at(own, {"recentColdStarts"}), max_recent_starts);
  page["failures"] = newest_first(items_at(own, {"failures"}), dispatch::max_recent_failures);
  page["causes"] = sum_causes(items_at(own, {"causes"}));
  page["history"] = series_of_function(value_at(own, {"seconds"}),
                                       {now - function_history_seconds, function_history_seconds});
  page["routes"] = list_routes(*catalog, beside_it, key.name)["routes"];
  auto triggers = list_triggers(api, *catalog, beside_it, key.name);
  page["triggers"] = std::move(triggers["triggers"]);
  for (auto& gaps = page["gaps"].as_array(); const auto& one : items_at(triggers, {"gaps"}))
    if (std::ranges::count(gaps, one) == 0)
      gaps.push_back(one);
  call.respond(page);
}

void recycle_function(const context& api, request& call) {
  const auto holder = api.node.holds_pool_role() ? api.node.name() : api.node.nodes().pool_node;
  if (holder.empty())
    throw error{errc::unavailable, "no node holds the pool role; see 'troupe nodes'"};
  const auto reply = ask(api, holder, recycle_workers{key_in_path(call)});
  call.respond({{"workers", caf::get<workers_recycled>(reply).count}});
}

workers_recycled answer(const context& api, const recycle_workers& query) {
  return {api.node.recycle(query.function)};
}

} // namespace troupe::api
