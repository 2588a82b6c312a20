// The views of functions: the watcher's catalog, joined with the nodes' activity.

#include "api/admin/activity.hpp"
#include "api/admin/handlers.hpp"
#include "api/admin/listings.hpp"
#include "dispatch/function_meter.hpp"
#include "dispatch/traffic_meter.hpp"
#include "messages/builds.hpp"
#include "messages/protocols/fleets.hpp"
#include "messages/protocols/peers.hpp"

#include <cmath>

namespace troupe::api {

namespace {

/// In the order in which they need attention.
enum class function_state : std::uint8_t { broken, failing, building, warm, idle };

std::vector<std::string> state_names() {
  return {"broken", "failing", "building", "warm", "idle"};
}

std::string name_of(function_state state) {
  return state_names().at(static_cast<std::size_t>(state));
}

/// Per call in a span of them, to the microsecond.
double mean_of(const json::value& span, std::string_view total) {
  const auto calls = real_at(span, {"calls"});
  return calls == 0 ? 0 : std::round(real_at(span, {total}) / calls * 1000) / 1000;
}

class function_row {
public:
  function_row(const resolved_function& function, const json::object& activity)
      : function_{&function}, activity_{&value_at(activity, {"functions", function.meta().uid})},
        state_{judge()} {}

  [[nodiscard]] function_state state() const { return state_; }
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
    const auto why = why_not_ready();
    json::object row{
        {"namespace", function_->meta().key.ns},
        {"name", function_->meta().key.name},
        {"environment", spec.environment},
        {"executor", troupe::name_of(spec.runs_on)},
        {"revision", function_->revision},
        {"state", name_of(state_)},
        {"ready", !why},
        {"reason", why ? why->reason : ""},
        {"message", why ? valid_utf8(why->message) : text_at(*activity_, {"hindrance"})},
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
  /// What its Ready condition says, without a read of the store.
  [[nodiscard]] std::optional<obstacle> why_not_ready() const {
    if (auto trouble = text_at(*activity_, {"trouble"}); !trouble.empty() && !function_->blocked)
      return obstacle{"LoadFailed", std::move(trouble)};
    return function_->blocked;
  }

  [[nodiscard]] function_state judge() const {
    if (const auto why = why_not_ready())
      return why->reason == "PackageBuildPending" ? function_state::building
                                                  : function_state::broken;
    if (number_at(recent(), {"errors"}) > 0)
      return function_state::failing;
    if (const auto& code = function_->code; code && code->spec.build && !is_build_over(*code))
      return function_state::building;
    return count("workers") > 0 ? function_state::warm : function_state::idle;
  }

  const resolved_function* function_;
  const json::value* activity_;
  function_state state_;
};

/// The least comes first.
std::pair<double, double> rank_of(const function_row& row, std::string_view order) {
  // Between those in trouble and the healthy.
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

/// `of` each of the last whole seconds.
template <class Figure>
json::array history_of(const json::value& seconds, wall_second now, wall_second length, Figure of) {
  json::array figures;
  for (auto when = now - length; when < now; ++when)
    figures.emplace_back(of(value_at(seconds, {std::to_string(when)})));
  return figures;
}

auto count_of(std::string_view name) {
  return [name](const json::value& second) { return number_at(second, {name}); };
}

std::int64_t calls_in(const json::value& second) {
  std::int64_t calls = 0;
  for (const auto& member : members_at(second, {"calls"}))
    calls += number_at(member.value(), {});
  return calls;
}

auto percentile(std::int64_t percent) {
  return [percent](const json::value& second) -> json::value {
    const auto calls = calls_in(second);
    std::int64_t seen = 0;
    for (std::size_t i = 0; calls > 0 && i < dispatch::latency_classes; ++i) {
      seen += number_at(second, {"calls", std::to_string(i)});
      if (seen * 100 >= calls * percent)
        return in_milliseconds(dispatch::middle_of_latency_class(i));
    }
    return nullptr;
  };
}

json::array newest_first(const json::array& oldest_first, std::size_t limit) {
  std::multimap<std::string, const json::value*> by_time;
  for (const auto& one : oldest_first)
    by_time.emplace(text_at(one, {"time"}), &one);
  json::array newest;
  for (auto next = by_time.rbegin(); next != by_time.rend() && newest.size() < limit; ++next)
    newest.push_back(*next->second);
  return newest;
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

void serve_overview(const context& api, request& call) {
  const auto length = call.count("seconds", 60, node_history_seconds);
  const auto now = this_second();
  const auto catalog = api.node.catalog();
  const auto activity = gather_activity(api, {.history = length});

  std::map<function_state, std::size_t> in_state;
  std::int64_t workers = 0;
  std::int64_t waiting = 0;
  std::int64_t in_flight = 0;
  for (const auto& [key, function] : catalog->functions) {
    const function_row row{*function, activity};
    ++in_state[row.state()];
    workers += row.count("workers");
    waiting += row.count("waiting");
    in_flight += row.in_flight();
  }
  json::object functions{{"total", catalog->functions.size()}};
  for (std::size_t i = 0; const auto& name : state_names())
    functions[name] = in_state[static_cast<function_state>(i++)];
  json::object totals;
  for (const auto* name : {"calls", "errors", "coldStarts"})
    totals[name] = number_at(activity, {"totals", name});
  const auto history = [&](auto figure) {
    return history_of(value_at(activity, {"seconds"}), now, length, figure);
  };
  call.respond(
      {{"time", precise_timestamp(wall_time{now * 1s})},
       {"gaps", items_at(activity, {"gaps"})},
       {"nodes", number_at(activity, {"nodes"})},
       {"functions", std::move(functions)},
       {"workers", workers},
       {"waiting", waiting},
       {"inFlight", in_flight},
       {"routes", catalog->triggers.size()},
       {"triggers", catalog->timers.size() + catalog->watches.size() + catalog->queues.size()},
       {"environments", catalog->environments.size()},
       {"totals", std::move(totals)},
       {"history", json::object{{"calls", history(calls_in)},
                                {"errors", history(count_of("errors"))},
                                {"coldStarts", history(count_of("coldStarts"))},
                                {"p50Ms", history(percentile(50))},
                                {"p99Ms", history(percentile(99))}}}});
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
        page.admits(key) && (states.empty() || is_among(states, name_of(row.state()))))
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
  if (!function)
    throw error{errc::not_found, "there is no function " + key.text()};
  const auto now = this_second();
  const auto activity = gather_activity(api, {window_of(call), 0, function->meta().uid});
  const function_row row{*function, activity};
  const auto& own = row.activity();
  const auto& spec = function->source->spec;
  const auto history = [&](auto figure) {
    return history_of(value_at(own, {"seconds"}), now, function_history_seconds, figure);
  };
  const auto mean_latency = [](const json::value& second) {
    return second.is_null() ? json::value{} : json::value(mean_of(second, "totalMs"));
  };
  paging beside_it;
  beside_it.ns = key.ns;

  auto page = row.describe();
  page["gaps"] = items_at(activity, {"gaps"});
  page["uid"] = function->meta().uid;
  page["package"] = spec.package;
  page["hasBuild"] = function->code && function->code->spec.build;
  page["entryPoint"] = spec.entry_point;
  page["limits"] = limits_of(spec);
  page["workerList"] = items_at(own, {"workerList"});
  page["routers"] = items_at(own, {"routers"});
  page["recentColdStarts"] = newest_first(items_at(own, {"recentColdStarts"}), max_recent_starts);
  page["failures"] = newest_first(items_at(own, {"failures"}), dispatch::max_recent_failures);
  page["history"] = json::object{{"calls", history(count_of("calls"))},
                                 {"errors", history(count_of("errors"))},
                                 {"meanMs", history(mean_latency)}};
  page["routes"] = list_routes(*catalog, beside_it, key.name)["routes"];
  auto triggers = list_triggers(api, *catalog, beside_it, key.name);
  page["triggers"] = std::move(triggers["triggers"]);
  for (auto& gaps = page["gaps"].as_array(); const auto& one : items_at(triggers, {"gaps"}))
    if (std::ranges::count(gaps, one) == 0)
      gaps.push_back(one);
  call.respond(page);
}

void recycle_function(const context& api, request& call) {
  if (api.node.holds_pool_role())
    return call.respond({{"workers", api.node.recycle(key_in_path(call))}});
  const auto holder = api.node.nodes().pool_node;
  // Two nodes that each take the other for the holder must not pass it to and fro.
  if (holder.empty() || holder == api.node.name() || call.flag("forwarded"))
    throw error{errc::unavailable, "no node holds the pool role; see 'troupe nodes'"};
  const auto target = call.stream().head().target;
  forward(api, call, holder, std::string{target.substr(0, target.find('?'))} + "?forwarded=true");
}

} // namespace troupe::api
