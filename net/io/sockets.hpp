#pragma once

#include "base/file_descriptor.hpp"
#include "messages/leases.hpp"

#include <string>
#include <string_view>
#include <vector>

// Making sockets. All are close-on-exec and, unless said otherwise, non-blocking.
namespace troupe::net {

/// The addresses behind `host:port` or `[v6]:port`. An empty host is `0.0.0.0`. Blocks.
[[nodiscard]] std::vector<endpoint> resolve(std::string_view host_and_port);

/// Throws with the address and the cause. A Unix socket is left blocking, for a worker to inherit.
[[nodiscard]] file_descriptor listen_on(const endpoint& where);

/// Begins to connect; the first write tells how it went. Empty, with `errno` set, if it failed at
/// once. A Unix socket whose backlog is full fails with `ETIMEDOUT`, as a TCP one would.
[[nodiscard]] file_descriptor connect_to(const endpoint& where);

void enable_tcp_keep_alive(int socket, duration interval);
void disable_nagle(int socket);

[[nodiscard]] endpoint local_endpoint(int socket);
[[nodiscard]] endpoint peer_endpoint(int socket);

/// As in a URL or a Host header. Any Unix socket is `localhost`.
[[nodiscard]] std::string authority_of(const endpoint& where);

} // namespace troupe::net
