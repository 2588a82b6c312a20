#include "local/launcher/memory_guard.hpp"

#include "local/launcher/memory_probe.hpp"

#include <sys/statvfs.h>

#include <algorithm>

namespace troupe::local {

namespace {

/// About as fast as one thread can fill fresh memory.
constexpr std::uint64_t bytes_per_millisecond = 2 * mebibyte;
constexpr duration min_pause = 10ms;
constexpr duration max_pause = 200ms;

/// The program's index in a sandbox's process tree: after bubblewrap and the sandbox's process 1.
constexpr std::size_t place_of_program = 2;

/// How often the process tree is listed, which costs reading a file for each thread.
constexpr duration census_interval = 200ms;

std::string entry_of(pid_t id, const char* name) {
  return "/proc/" + std::to_string(id) + '/' + name;
}

/// A file in `/proc/PID`, and its lines for the two kinds of memory.
struct gauge {
  const char* file;
  const char* anonymous;
  const char* shared;
};

/// `rough` is cheap, but counts a page once for each forked process that still shares it.
constexpr gauge rough{"status", "RssAnon:", "RssShmem:"};
constexpr gauge exact{"smaps_rollup", "Pss_Anon:", "Pss_Shmem:"};

std::uint64_t bytes_of(const std::vector<pid_t>& processes, const gauge& by,
                       std::uint64_t in_files) {
  std::uint64_t anonymous = 0;
  std::uint64_t shared = 0;
  for (const auto id : processes) {
    const auto [own, mapped] = figures_in<2>(entry_of(id, by.file), {by.anonymous, by.shared});
    anonymous += own << 10U;
    shared += mapped << 10U;
  }
  return anonymous + std::max(shared, in_files); // A file that is mapped is in both.
}

std::uint64_t bytes_in_files(const std::vector<pid_t>& tree, bool has_own_tmp) {
  if (!has_own_tmp || tree.size() <= place_of_program)
    return 0;
  std::uint64_t sum = 0;
  // Only the program is sure to have the new root.
  for (const auto* folder : {"root/tmp", "root/dev/shm"})
    if (struct statvfs usage{};
        statvfs(entry_of(tree[place_of_program], folder).c_str(), &usage) == 0)
      sum += (usage.f_blocks - usage.f_bfree) * usage.f_frsize;
  return sum;
}

} // namespace

std::uint64_t bytes_held_by(pid_t process, bool has_own_tmp) {
  const auto tree = with_descendants({process});
  const auto has_children = tree.size() > place_of_program + 1;
  return bytes_of(tree, has_children ? exact : rough, bytes_in_files(tree, has_own_tmp));
}

duration time_to_fill(std::uint64_t bytes) {
  return std::max<duration>(std::chrono::milliseconds{bytes / bytes_per_millisecond}, min_pause);
}

memory_guard::memory_guard(const process& guarded, std::uint64_t limit, bool has_own_tmp,
                           pressure_guard& pressure, std::function<std::string()> owner)
    : guarded_{guarded}, limit_{limit}, has_own_tmp_{has_own_tmp}, pressure_{pressure},
      owner_{std::move(owner)} {
  pressure_.add(*this);
}

duration memory_guard::look() {
  if (limit_ == 0)
    return 1h;
  const auto in_use = [this](const gauge& by) {
    return bytes_of(tree_, by, bytes_in_files(tree_, has_own_tmp_));
  };
  auto used = in_use(rough);
  // Never kill on an old process list: an id may have gone to an unrelated process.
  if (used > limit_ || next_census_ <= steady_clock::now()) {
    tree_ = with_descendants({guarded_.id()});
    next_census_ = steady_clock::now() + census_interval;
    used = in_use(rough);
  }
  if (used > limit_)
    used = in_use(exact);
  if (used > limit_)
    kill("for exceeding its memory limit of " + (limit_ % mebibyte == 0
                                                     ? std::to_string(limit_ / mebibyte) + " MiB"
                                                     : std::to_string(limit_) + " bytes"));
  return std::min(time_to_fill(limit_ - std::min(limit_, used)), max_pause);
}

std::uint64_t memory_guard::count_bytes() const {
  return bytes_held_by(guarded_.id(), has_own_tmp_);
}

std::uint64_t memory_guard::count_tasks() const {
  std::uint64_t tasks = 0;
  for (const auto id : with_descendants({guarded_.id()}))
    tasks += figures_in<1>(entry_of(id, "status"), {"Threads:"}).front();
  return tasks;
}

void memory_guard::kill(const std::string& why) {
  const std::scoped_lock lock{mutex_};
  verdict_ = verdict_.value_or("was killed " + why);
  guarded_.kill_group();
}

std::optional<std::string> memory_guard::verdict() const {
  const std::scoped_lock lock{mutex_};
  return verdict_;
}

} // namespace troupe::local
