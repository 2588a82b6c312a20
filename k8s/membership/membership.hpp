#pragma once

#include "k8s/installation.hpp"
#include "k8s/membership/held_terms.hpp"
#include "messages/protocols/peers.hpp"

namespace troupe::k8s {

struct membership_settings {
  installation ours;
  node_identity me;
  std::shared_ptr<held_terms> held;
};

/// Tells `peers` which nodes there are, runs an election for each of this node's elected roles, and
/// tells `holder` of every term. It releases its roles when it ends.
[[nodiscard]] supervised_actor spawn_membership(caf::actor_system& system, api_client api,
                                                membership_settings settings, peers_actor peers,
                                                term_listener holder);

} // namespace troupe::k8s
