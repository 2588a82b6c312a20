#pragma once

#include "actors/pool_manager/scheduler.hpp"
#include "messages/protocols/fleets.hpp"
#include "messages/protocols/launcher.hpp"
#include "messages/protocols/peers.hpp"
#include "messages/protocols/releaser.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/watcher.hpp"

namespace troupe::actors {

using pool_manager_actor =
    supervised_actor::extend_with<change_listener, linked_pool_manager, fleet_admin>;

struct pool_manager_context {
  capacity limits;
  store_actor store;
  watcher_actor watcher;
  launcher_actor launcher;
  peers_actor peers;
  term term_number = 0;
  load_listener releaser = {};
};

/// Owns every loaded worker, and supervises a pool for each environment.
[[nodiscard]] pool_manager_actor spawn_pool_manager(caf::actor_system& system,
                                                    pool_manager_context context);

} // namespace troupe::actors
