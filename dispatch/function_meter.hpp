#pragma once

#include "dispatch/call_outcome.hpp"
#include "messages/histogram.hpp"
#include "messages/recent.hpp"

#include <memory>
#include <mutex>

namespace troupe::dispatch {

inline constexpr std::size_t max_recent_failures = 20;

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

/// The calls that came by one route with one method.
struct call_series {
  struct of_status {
    int status = 0; ///< Only its first digit, for all that found no room.
    latency_histogram latencies = {};
  };

  std::string route; ///< Its path as written. Empty for calls that took none.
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
  std::uint64_t open = 0; ///< Those that wait count.
  std::uint64_t lookups = 0;
  std::uint64_t coalesced = 0;
  latency_histogram waits;
  std::vector<call_series> series;
  recent_seconds<second, function_history_seconds> seconds;
  std::vector<failed_call> failures; ///< The latest, oldest first.
};

/// Counts one function's calls on this node, for any thread. It lives on the function's board, so
/// it outlasts actors and ends with the function. Until the first call it takes next to no memory.
class function_meter {
public:
  static constexpr std::size_t max_series = 64;
  static constexpr std::size_t max_statuses = 16;

  /// The result is for `end`.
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
