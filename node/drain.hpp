#pragma once

#include "api/node_client.hpp"
#include "net/proxy/server.hpp"
#include "node/settings.hpp"
#include "node/stop_signals.hpp"

// How a process lets its open calls finish before it ends.
namespace troupe::node {

/// For a stop. Returns whether every call could finish.
[[nodiscard]] bool drain(net::server& server, const api::node_client& node, stop_signals& signals,
                         const node_settings& settings);

/// After `server.hand_over`. Nobody waits for this, so it may take far longer, unless a stop is
/// asked for meanwhile.
void drain_behind_successor(net::server& server, const api::node_client& node,
                            stop_signals& signals, const node_settings& settings);

} // namespace troupe::node
