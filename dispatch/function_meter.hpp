#pragma once

#include "base/histogram.hpp"
#include "base/recent.hpp"
#include "dispatch/call_outcome.hpp"

#include <memory>
#include <mutex>

namespace troupe::dispatch {

inline constexpr std::size_t max_recent_failures = 20;
inline constexpr std::size_t max_causes = 20;

struct failed_call {
  wall_time time;
  std::string request_id;
  int status = 0;
  std::string_view reason; ///< Views a constant.
  std::string cause;
  std::string method;
  std::string path;
  std::string worker;
  duration took{};
};

/// The failed calls that share a cause.
struct cause_count {
  std::string cause;
  std::uint64_t count = 0;
  wall_time last_time = {};
  std::string last_request_id = {};
};

/// The calls that came by one route with one method.
struct call_series {
  struct of_status {
    int status = 0; ///< Only the first digit, beyond `max_statuses`.
    latency_histogram latencies = {};
  };

  std::string route; ///< The path as written. Empty for calls without a route.
  std::string_view method;
  std::uint64_t open = 0;
  latency_histogram durations = {};
  std::vector<of_status> statuses = {};
};

struct function_figures {
  struct second {
    std::uint32_t calls = 0;
    std::uint32_t errors = 0;
    duration total_latency{};
    duration longest_latency{};
    duration total_wait{};
  };

  std::uint64_t calls = 0;
  std::uint64_t errors = 0;
  std::uint64_t open = 0; ///< Includes waiting calls.
  std::uint64_t lookups = 0;
  std::uint64_t coalesced = 0;
  latency_histogram waits;
  std::vector<call_series> series;
  recent_seconds<second, function_history_seconds> seconds;
  std::vector<failed_call> failures; ///< The latest, oldest first.
  std::vector<cause_count> causes;   ///< In the order in which they were last seen.
};

/// Counts one function's calls on this node, for any thread. It lives on the function's board, so
/// it outlasts actors and ends with the function. Until the first call it takes next to no memory.
class function_meter {
public:
  static constexpr std::size_t max_series = 64;
  static constexpr std::size_t max_statuses = 16;

  /// Returns the `series` to pass to `end`.
  [[nodiscard]] std::size_t begin(std::string_view route, std::string_view method);
  void end(std::size_t series, const call_outcome& outcome);
  void note(failed_call failure);
  void count_lookups(std::uint64_t made, std::uint64_t coalesced);

  /// Calls `look` with the figures, if there are any. Calls wait meanwhile, so it must be quick.
  template <class Look>
  void read(Look look) const {
    const std::scoped_lock lock{mutex_};
    if (figures_)
      look(std::as_const(*figures_));
  }

private:
  /// Needs the lock held.
  [[nodiscard]] function_figures& figures();

  mutable std::mutex mutex_;
  std::unique_ptr<function_figures> figures_;
};

} // namespace troupe::dispatch
