#pragma once

#include <cstdint>
#include <string>

namespace troupe::local {

enum class local_sockets : std::uint8_t { allowed, barred };

/// A seccomp program that refuses the calls which administer the machine, make namespaces, or open
/// large parts of the kernel that no function needs. Calls newer than libseccomp seem not to exist.
[[nodiscard]] std::string system_call_filter(local_sockets sockets);

/// For this thread and whatever it starts. The thread must have given up gaining privileges.
void install_system_call_filter(std::string program);

} // namespace troupe::local
