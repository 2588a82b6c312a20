#include "local/launcher/start_planner.hpp"

#include <algorithm>
#include <tuple>

namespace troupe::local {

namespace {

/// Leaves the CPU to the load, and to the first call, of the worker that was just taken.
constexpr duration refill_delay = 50ms;

/// A start that takes longer is waiting for something, and must not hold up other pools.
constexpr duration slow_start = 1s;

/// How many times `max_starts` one pool may have under way, slow ones included.
constexpr std::size_t slow_start_factor = 4;

constexpr duration first_back_off = 50ms;
constexpr duration max_back_off = 30s;

} // namespace

time_point start_planner::pool_state::paused_until() const {
  if (!urgent)
    return std::max(retry_at, refill_at);
  // Workers that started well and died idle are no reason to keep a caller waiting.
  return failed_starts > 0 ? retry_at : time_point{};
}

void start_planner::resize(const std::string& pool, std::size_t size, bool urgent) {
  pools_[pool].size = size;
  pools_[pool].urgent = urgent;
}

std::optional<std::string> start_planner::next(time_point now) const {
  std::size_t under_way = 0;
  std::size_t starting = 0;
  std::size_t generic = 0;
  const decltype(pools_)::value_type* best = nullptr;
  for (const auto& entry : pools_) {
    const auto& one = entry.second;
    for (const auto& [worker, since] : one.starting)
      under_way += now < since + slow_start ? 1 : 0;
    starting += one.starting.size();
    generic += one.available();
    const auto most_at_once = one.failed_starts > 0 ? 1 : slow_start_factor * max_starts_;
    if (one.available() >= one.size || now < one.paused_until() ||
        one.starting.size() >= most_at_once)
      continue;
    if (best == nullptr || std::tuple{!one.urgent, one.available()} <
                               std::tuple{!best->second.urgent, best->second.available()})
      best = &entry;
  }
  if (best == nullptr || under_way >= max_starts_)
    return std::nullopt;
  // A pool with waiting callers and nothing on the way may always start one.
  const auto& chosen = best->second;
  if (chosen.urgent ? !chosen.starting.empty() && starting >= 2 * slow_start_factor * max_starts_
                    : generic >= max_generic_ || starting >= slow_start_factor * max_starts_)
    return std::nullopt;
  return best->first;
}

time_point start_planner::next_review(time_point now) const {
  auto earliest = never;
  const auto consider = [&](time_point when) {
    if (when > now)
      earliest = std::min(earliest, when);
  };
  for (const auto& [id, one] : pools_) {
    if (one.available() < one.size)
      consider(one.paused_until());
    for (const auto& [worker, since] : one.starting)
      consider(since + slow_start);
  }
  return earliest;
}

void start_planner::started(const std::string& pool, const std::string& worker, time_point now) {
  if (auto* one = find(pool))
    one->starting[worker] = now;
}

void start_planner::ready(const std::string& pool, const std::string& worker) {
  if (auto* one = find(pool); one != nullptr && one->starting.erase(worker) > 0) {
    one->ready.insert(worker);
    one->failed_starts = 0;
  }
}

void start_planner::taken(const std::string& pool, const std::string& worker, time_point now) {
  if (auto* one = find(pool); one != nullptr && one->ready.erase(worker) > 0) {
    one->refill_at = now + refill_delay;
    one->retry_at = {};
    one->deaths = 0;
  }
}

void start_planner::died(const std::string& pool, const std::string& worker, failure why,
                         time_point now) {
  auto* one = find(pool);
  if (one == nullptr)
    return;
  if (one->starting.erase(worker) > 0) {
    ++one->failed_starts;
    one->last_failure = std::move(why);
  } else if (one->ready.erase(worker) == 0) {
    return;
  }
  one->retry_at =
      now + std::min(max_back_off, first_back_off * (1 << std::min(one->deaths++, 10U)));
}

std::optional<failure> start_planner::trouble(const std::string& pool, time_point now) const {
  const auto found = pools_.find(pool);
  if (found == pools_.end())
    return std::nullopt;
  // One failure may be bad luck, such as a port that another program took first.
  const auto& one = found->second;
  if (one.failed_starts < 2 || one.available() > 0 || now >= one.retry_at)
    return std::nullopt;
  return one.last_failure;
}

start_planner::pool_state* start_planner::find(const std::string& pool) {
  const auto found = pools_.find(pool);
  return found == pools_.end() ? nullptr : &found->second;
}

} // namespace troupe::local
