#pragma once

#include "net/blocking/byte_stream.hpp"

#include <caf/fwd.hpp>

// All that links need of CAF 0.17 beyond its documented interface.
//
// Links use CAF's TLS sessions on sockets of our own. Its `publish` and `remote_actor` shake hands
// on the thread that all links share, which spins for as long as a stranger stays silent; they
// connect with no time limit; and they leave a refused peer's error where it ends the next healthy
// link.
namespace troupe::net {

/// Call it after the network modules are loaded.
void use_random_node_id(caf::actor_system_config& config);

enum class link_side : std::uint8_t { dialing, accepting };

// Each blocks until both sides have shown a certificate from our CA, and throws if not.

/// Only shakes hands. The connection stays open for as long as the result lives.
[[nodiscard]] std::shared_ptr<void> try_handshake(caf::actor_system& system, socket_stream& socket,
                                                  link_side side, time_point deadline);

/// Hands the connection to CAF, which offers `published` on it.
void accept_link(caf::actor_system& system, socket_stream& socket,
                 const caf::strong_actor_ptr& published, time_point deadline);

/// Hands the connection to CAF, and returns the actor that the other side offers.
[[nodiscard]] caf::strong_actor_ptr dial_link(caf::actor_system& system, socket_stream& socket,
                                              time_point deadline);

} // namespace troupe::net
