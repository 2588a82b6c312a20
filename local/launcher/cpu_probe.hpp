#pragma once

#include <sys/types.h>

#include <cstddef>
#include <filesystem>
#include <vector>

namespace troupe::local {

/// The tightest quota of a control group and of those above it, in cores. Infinite without one.
[[nodiscard]] double cpu_quota(const std::filesystem::path& hierarchy,
                               const std::filesystem::path& group);

/// The cores that this process may run on, within its control group's quota.
[[nodiscard]] std::size_t usable_cores();

/// The CPU time of a process and its descendants, ended ones included.
[[nodiscard]] double cpu_seconds_of(pid_t process);

/// Whether more processes like these would only share the CPU that they have now. Counts their
/// descendants too, and blocks for a tenth of a second.
[[nodiscard]] bool is_cpu_saturated_by(const std::vector<pid_t>& processes);

} // namespace troupe::local
