#include "local/launcher/usage_meter.hpp"

#include "local/launcher/cpu_probe.hpp"
#include "local/launcher/memory_guard.hpp"

#include <algorithm>

namespace troupe::local {

namespace {

/// The kernel counts CPU time in steps of 10 ms, so a shorter span would give a rough share.
constexpr duration min_span = 1s;

} // namespace

worker_usage usage_meter::measure(pid_t process, bool has_own_tmp) {
  const auto bytes = bytes_held_by(process, has_own_tmp);
  const std::scoped_lock lock{mutex_};
  const sample current{steady_clock::now(), cpu_seconds_of(process)};
  if (current.when - newer_.when >= min_span)
    older_ = std::exchange(newer_, current);
  const std::chrono::duration<double> span = current.when - older_.when;
  // Without a sandbox, an orphaned process takes its time out of the sum.
  const auto used = std::max(current.cpu_seconds - older_.cpu_seconds, 0.0);
  return {bytes, 100 * used / span.count(), current.cpu_seconds};
}

} // namespace troupe::local
