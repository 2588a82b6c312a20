#pragma once

#include "base/recent.hpp"
#include "dispatch/call_outcome.hpp"

#include <map>
#include <mutex>

namespace troupe::dispatch {

/// Latencies are counted in four classes for each doubling from 32 µs, so a percentile is off by an
/// eighth at most.
inline constexpr std::size_t latency_classes = 96;

[[nodiscard]] std::size_t latency_class_of(duration latency);
[[nodiscard]] duration middle_of_latency_class(std::size_t index);

struct traffic_figures {
  struct second {
    std::uint32_t errors = 0;
    std::array<std::uint32_t, latency_classes> calls = {};
  };

  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  recent_seconds<second, node_history_seconds> seconds;

  /// By component and reason.
  std::map<std::pair<std::string_view, std::string_view>, std::uint64_t> failures;
  /// Requests that no route took, by status and method.
  std::map<std::pair<int, std::string_view>, std::uint64_t> misses;
};

/// Counts all that one I/O thread serves. Each has its own, so only a reader ever contends.
class traffic_meter {
public:
  void count(const call_outcome& outcome);
  void count_miss(int status, std::string_view method);

  [[nodiscard]] traffic_figures read() const;

private:
  mutable std::mutex mutex_;
  traffic_figures figures_;
};

} // namespace troupe::dispatch
