#pragma once

#include "messages/protocols/peers.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/watcher.hpp"

namespace troupe::actors {

using canary_actor = supervised_actor::extend_with<change_listener>;

struct canary_context {
  platform where = platform::machine;
  store_actor store;
  watcher_actor watcher;
  peers_actor peers;
};

/// Runs every CanaryConfig. It keeps nothing that a successor needs.
[[nodiscard]] canary_actor spawn_canary(caf::actor_system& system, canary_context context);

} // namespace troupe::actors
