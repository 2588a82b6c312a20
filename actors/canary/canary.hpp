#pragma once

#include "messages/protocols/peers.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/watcher.hpp"

namespace troupe::actors {

using canary_actor = supervised_actor::extend_with<change_listener>;

struct canary_context {
  capabilities can = machine_capabilities;
  store_actor store;
  watcher_actor watcher;
  peers_actor peers;
};

/// Runs every CanaryConfig, and the canaries of versions. It keeps nothing that a successor needs.
[[nodiscard]] canary_actor spawn_canary(caf::actor_system& system, canary_context context);

} // namespace troupe::actors
