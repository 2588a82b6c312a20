#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>

namespace troupe::local {

/// The TCP ports on which a process or its descendants listen.
[[nodiscard]] std::set<std::uint16_t> listening_ports(pid_t root);

} // namespace troupe::local
