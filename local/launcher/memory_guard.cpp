#include "local/launcher/memory_guard.hpp"

#include <sys/statvfs.h>

#include <algorithm>
#include <fstream>
#include <limits>

namespace troupe::local {

namespace {

constexpr std::uint64_t mebibyte = 1U << 20U;

/// About as fast as one thread can fill fresh memory.
constexpr std::uint64_t bytes_per_millisecond = 2 * mebibyte;
constexpr std::uint64_t min_pause_ms = 10;
constexpr std::uint64_t max_pause_ms = 200;

/// Finding the children costs a file for each thread.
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

/// The first is cheap, but counts a page once for each forked process that still shares it.
constexpr gauge rough{"status", "RssAnon:", "RssShmem:"};
constexpr gauge exact{"smaps_rollup", "Pss_Anon:", "Pss_Shmem:"};

std::uint64_t bytes_of(const std::vector<pid_t>& processes, const gauge& by,
                       std::uint64_t in_files) {
  std::uint64_t anonymous = 0;
  std::uint64_t shared = 0;
  for (const auto id : processes) {
    std::ifstream table{entry_of(id, by.file)};
    for (std::string name; table >> name;
         table.ignore(std::numeric_limits<std::streamsize>::max(), '\n'))
      if (std::uint64_t kibibytes = 0;
          (name == by.anonymous || name == by.shared) && table >> kibibytes)
        (name == by.anonymous ? anonymous : shared) += kibibytes << 10U;
  }
  return anonymous + std::max(shared, in_files); // A file that is mapped is in both.
}

} // namespace

duration memory_guard::look() {
  if (limit_ == 0)
    return 1h;
  const auto in_use = [this](const gauge& by) { return bytes_of(tree_, by, bytes_in_files()); };
  auto used = in_use(rough);
  // Never on an old census: an id may have gone to a stranger.
  if (used > limit_ || next_census_ <= steady_clock::now()) {
    tree_ = with_descendants({guarded_.id()});
    next_census_ = steady_clock::now() + census_interval;
    used = in_use(rough);
  }
  if (used > limit_)
    used = in_use(exact);
  if (used > limit_) {
    has_killed_ = true;
    guarded_.kill_group();
  }
  return std::chrono::milliseconds{std::clamp(
      (limit_ - std::min(limit_, used)) / bytes_per_millisecond, min_pause_ms, max_pause_ms)};
}

std::uint64_t memory_guard::bytes_in_files() const {
  // After bubblewrap and the sandbox's process 1. Only this one is sure to have the new root.
  constexpr std::size_t program = 2;
  std::uint64_t sum = 0;
  for (const auto* folder : {"root/tmp", "root/dev/shm"})
    if (struct statvfs usage{}; is_sandboxed_ && tree_.size() > program &&
                                statvfs(entry_of(tree_[program], folder).c_str(), &usage) == 0)
      sum += (usage.f_blocks - usage.f_bfree) * usage.f_frsize;
  return sum;
}

std::string memory_guard::explain(std::string ending) const {
  if (!has_killed_)
    return ending;
  return "was killed for exceeding its memory limit of " +
         (limit_ % mebibyte == 0 ? std::to_string(limit_ / mebibyte) + " MiB"
                                 : std::to_string(limit_) + " bytes");
}

} // namespace troupe::local
