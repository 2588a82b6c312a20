#pragma once

#include "workers/tcp_table.hpp"

#include <sys/types.h>

namespace troupe::local {

/// The TCP sockets on which a process or its descendants listen.
[[nodiscard]] std::vector<workers::tcp_socket> listeners_of(pid_t root);

/// Makes those sockets deaf to other machines. Servers are written to listen on every interface,
/// where callers could bypass the router and its tokens. Returns whether the kernel let us.
[[nodiscard]] bool keep_on_loopback(pid_t root);

} // namespace troupe::local
