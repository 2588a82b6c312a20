#pragma once

// What a sidecar can tell about its runtime, with which it shares only a network.

#include "base/file_descriptor.hpp"

#include <cstdint>

namespace troupe::k8s {

[[nodiscard]] bool is_listened_on(std::uint16_t port);

[[nodiscard]] bool has_connections(std::uint16_t port);

/// Returns once other pods can call a function's own server, or throws an error for its author. It
/// has no deadline: the launcher stops a pod that takes too long.
void await_server(std::uint16_t port);

/// Empty while somebody listens on the port. Otherwise a socket that refuses every connection, and
/// keeps anybody from listening there again.
[[nodiscard]] file_descriptor occupy(std::uint16_t port);

} // namespace troupe::k8s
