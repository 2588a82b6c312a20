#include "local/launcher/pressure_guard.hpp"

#include "local/launcher/memory_guard.hpp"
#include "local/launcher/memory_probe.hpp"

#include <pthread.h>

#include <map>

namespace troupe::local {

namespace {

constexpr duration longest_pause = 250ms;

/// Below a fiftieth of the memory, within these bounds, the machine is short of it.
constexpr std::uint64_t least_reserve = 64 * mebibyte;
constexpr std::uint64_t largest_reserve = 256 * mebibyte;

/// For the kernel to take back what a killed worker held.
constexpr duration release_time = 500ms;

/// Each worker's tasks are counted whenever the machine has gained this many.
constexpr std::uint64_t task_growth = max_tasks / 8;

/// The memory that one function, or one build, holds.
struct holding {
  std::uint64_t bytes = 0;
  std::multimap<std::uint64_t, memory_guard*, std::greater<>> workers;

  void add(memory_guard& one) { bytes += workers.emplace(one.count_bytes(), &one)->first; }
};

std::uint64_t tasks_on_machine() {
  std::ifstream load{"/proc/loadavg"};
  std::uint64_t tasks = 0;
  load.ignore(std::numeric_limits<std::streamsize>::max(), '/') >> tasks;
  return tasks;
}

} // namespace

void pressure_guard::add(memory_guard& guarded) {
  const std::scoped_lock lock{mutex_};
  guarded_.insert(&guarded);
}

void pressure_guard::remove(memory_guard& guarded) {
  const std::scoped_lock lock{mutex_};
  guarded_.erase(&guarded);
}

void pressure_guard::run() {
  pthread_setname_np(pthread_self(), "troupe-pressure");
  for (auto pause = longest_pause; !stop_.is_raised(pause);) {
    limit_tasks();
    pause = relieve_memory();
  }
}

duration pressure_guard::relieve_memory() {
  const auto [capacity, available] = measure_memory();
  const auto reserve = std::clamp(capacity / 50, least_reserve, largest_reserve);
  if (available >= reserve)
    return std::min(time_to_fill(available - reserve), longest_pause);

  const std::scoped_lock lock{mutex_};
  std::map<std::string, holding> holdings;
  for (auto* one : guarded_)
    holdings[one->owner()].add(*one);
  const auto most =
      std::ranges::max_element(holdings, {}, [](const auto& one) { return one.second.bytes; });
  // A function that holds less than the reserve is not the cause, and killing it would not help.
  if (most == holdings.end() || most->second.bytes < reserve)
    return longest_pause;
  // Largest first, until there is twice the reserve.
  auto missing = 2 * reserve - available;
  for (const auto& [bytes, one] : most->second.workers) {
    one->kill("because the machine was running out of memory, of which its function held most, " +
              std::to_string(most->second.bytes / mebibyte) + " MiB");
    missing -= std::min(missing, bytes);
    if (missing == 0)
      break;
  }
  return release_time;
}

void pressure_guard::limit_tasks() {
  const auto tasks = tasks_on_machine();
  fewest_tasks_ = std::min(fewest_tasks_, tasks);
  if (tasks < fewest_tasks_ + task_growth)
    return;
  fewest_tasks_ = tasks;
  const std::scoped_lock lock{mutex_};
  for (auto* one : guarded_)
    if (one->count_tasks() > max_tasks)
      one->kill("for having more than " + std::to_string(max_tasks) + " processes and threads");
}

} // namespace troupe::local
