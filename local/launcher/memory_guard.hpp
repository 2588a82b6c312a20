#pragma once

#include "local/launcher/process.hpp"

#include <cstdint>
#include <string>
#include <vector>

namespace troupe::local {

/// Kills a process whose whole tree holds more memory than its limit. It looks instead of using a
/// control group, which only a privileged or specially started node could make.
///
/// What counts is what the kernel could not reclaim: anonymous memory, private or shared, and in a
/// sandbox the files in `/tmp` and `/dev/shm`.
class memory_guard {
public:
  memory_guard(const process& guarded, std::uint64_t limit, bool is_sandboxed)
      : guarded_{guarded}, limit_{limit}, is_sandboxed_{is_sandboxed} {}

  /// Returns when to look again: sooner, the closer the limit is.
  [[nodiscard]] duration look();

  [[nodiscard]] bool has_killed() const { return has_killed_; }
  /// `ending`, unless we were its cause.
  [[nodiscard]] std::string explain(std::string ending) const;

private:
  [[nodiscard]] std::uint64_t bytes_in_files() const;

  const process& guarded_;
  std::uint64_t limit_; ///< Zero is none.
  bool is_sandboxed_;
  std::vector<pid_t> tree_;
  time_point next_census_;
  bool has_killed_ = false;
};

} // namespace troupe::local
