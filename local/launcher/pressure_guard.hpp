#pragma once

#include "base/time.hpp"
#include "net/blocking/byte_stream.hpp"

#include <mutex>
#include <set>
#include <thread>

namespace troupe::local {

class memory_guard;

/// The most processes and threads of one worker or build.
inline constexpr std::size_t max_tasks = 4096;

/// Keeps one worker from using up what the node and all the others need. When the machine runs
/// short of memory it kills workers of the function that holds most, and it kills any that has too
/// many tasks.
///
/// It reads only the machine's totals until those give cause to look at each worker. The kernel's
/// own killer would not see the files in a worker's `/tmp`, nor tell its author anything.
class pressure_guard {
public:
  pressure_guard() = default;
  pressure_guard(const pressure_guard&) = delete;
  pressure_guard& operator=(const pressure_guard&) = delete;
  ~pressure_guard() { stop_.raise(); }

  void add(memory_guard& guarded);
  void remove(memory_guard& guarded);

private:
  void run();
  /// Returns when to look again.
  [[nodiscard]] duration relieve_memory();
  void limit_tasks();

  std::mutex mutex_;
  std::set<memory_guard*> guarded_;
  std::uint64_t fewest_tasks_ = 0; ///< The machine's lowest since workers' tasks were counted.
  stop_flag stop_;
  std::jthread thread_{[this] { run(); }};
};

} // namespace troupe::local
