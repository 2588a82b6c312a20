#include "dispatch/traffic_meter.hpp"

#include <algorithm>
#include <bit>

namespace troupe::dispatch {

namespace {

/// The width of the first four classes. The first begins at four times this.
constexpr duration finest_step = 8us;

} // namespace

std::size_t latency_class_of(duration latency) {
  const auto steps = static_cast<std::size_t>(std::max<std::int64_t>(latency / finest_step, 4));
  const std::size_t doublings = std::bit_width(steps / 8);
  return std::min(4 * doublings + (steps >> doublings) - 4, latency_classes - 1);
}

duration middle_of_latency_class(std::size_t index) {
  const duration width = finest_step * (std::int64_t{1} << (index / 4));
  return width * static_cast<int>(4 + index % 4) + width / 2;
}

void traffic_meter::count(const call_outcome& outcome) {
  const std::scoped_lock lock{mutex_};
  auto& second = figures_.seconds.at(this_second());
  ++figures_.calls;
  ++second.calls[latency_class_of(outcome.latency)];
  if (!outcome.is_error)
    return;
  ++figures_.errors;
  ++second.errors;
  if (!outcome.component.empty())
    ++figures_.failures[{outcome.component, outcome.reason}];
}

void traffic_meter::count_miss(int status, std::string_view method) {
  const std::scoped_lock lock{mutex_};
  ++figures_.misses[{status, method_label(method)}];
}

traffic_figures traffic_meter::read() const {
  const std::scoped_lock lock{mutex_};
  return figures_;
}

} // namespace troupe::dispatch
