#pragma once

#include "base/file_descriptor.hpp"

#include <sys/types.h>

namespace troupe::local {

/// A small child process that kills the workers' process groups when the node ends, however it
/// ends. The kernel's own parent-death signal would not reach a worker's children.
class reaper {
public:
  /// Forks, so it must be made before any thread, and before any file that it should not hold open.
  reaper();
  reaper(const reaper&) = delete;
  reaper& operator=(const reaper&) = delete;
  ~reaper();

  void watch(pid_t group) const { tell(group); }

  /// Call it before the group's leader is reaped, while its id cannot yet mean another process.
  void forget(pid_t group) const { tell(-group); }

private:
  void tell(pid_t message) const;

  file_descriptor pipe_;
  pid_t child_ = 0;
};

} // namespace troupe::local
