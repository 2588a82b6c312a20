#include "dispatch/function_meter.hpp"

namespace troupe::dispatch {

namespace {

std::size_t series_for(std::vector<call_series>& all, std::string_view route,
                       std::string_view method) {
  const auto find = [&] {
    return static_cast<std::size_t>(
        std::ranges::find_if(
            all, [&](auto& one) { return one.route == route && one.method == method; }) -
        all.begin());
  };
  auto index = find();
  if (index == all.size() && all.size() >= function_meter::max_series) {
    route = "<other>";
    index = find();
  }
  if (index == all.size())
    all.push_back({std::string{route}, method});
  return index;
}

latency_histogram& latencies_for(std::vector<call_series::of_status>& all, int status) {
  auto found = std::ranges::find(all, status, &call_series::of_status::status);
  if (found == all.end() && all.size() >= function_meter::max_statuses) {
    status /= 100;
    found = std::ranges::find(all, status, &call_series::of_status::status);
  }
  return (found != all.end() ? *found : all.emplace_back(call_series::of_status{status})).latencies;
}

void count_cause(std::vector<cause_count>& all, const failed_call& failure) {
  const auto cause = failure.cause.empty() ? failure.reason : std::string_view{failure.cause};
  if (const auto found = std::ranges::find(all, cause, &cause_count::cause); found != all.end()) {
    std::rotate(found, found + 1, all.end());
  } else {
    // The rarest of the older half goes. Messages that quote their input thus displace no frequent
    // cause, and a new one has time to become frequent.
    if (all.size() == max_causes)
      all.erase(std::ranges::min_element(all.begin(), all.begin() + max_causes / 2, {},
                                         &cause_count::count));
    all.push_back({std::string{cause}});
  }
  auto& latest = all.back();
  ++latest.count;
  latest.last_time = failure.time;
  latest.last_request_id = failure.request_id;
}

} // namespace

std::size_t function_meter::begin(std::string_view route, std::string_view method) {
  const auto label = method_label(method);
  const std::scoped_lock lock{mutex_};
  auto& all = figures();
  const auto index = series_for(all.series, route, label);
  ++all.series[index].open;
  ++all.open;
  return index;
}

void function_meter::end(std::size_t series, const call_outcome& outcome) {
  const std::scoped_lock lock{mutex_};
  auto& all = figures();
  auto& own = all.series[series];
  --all.open;
  --own.open;
  own.durations.add(outcome.took);
  latencies_for(own.statuses, outcome.status).add(outcome.latency);

  auto& second = all.seconds.at(this_second());
  ++all.calls;
  ++second.calls;
  second.total_latency += outcome.latency;
  second.longest_latency = std::max(second.longest_latency, outcome.latency);
  if (outcome.is_error) {
    ++all.errors;
    ++second.errors;
  }
  if (outcome.waited) {
    all.waits.add(*outcome.waited);
    second.total_wait += *outcome.waited;
  }
}

void function_meter::note(failed_call failure) {
  const std::scoped_lock lock{mutex_};
  count_cause(figures().causes, failure);
  remember(figures().failures, std::move(failure), max_recent_failures);
}

void function_meter::count_lookups(std::uint64_t made, std::uint64_t coalesced) {
  const std::scoped_lock lock{mutex_};
  figures().lookups += made;
  figures().coalesced += coalesced;
}

function_figures& function_meter::figures() {
  if (!figures_)
    figures_ = std::make_unique<function_figures>();
  return *figures_;
}

} // namespace troupe::dispatch
