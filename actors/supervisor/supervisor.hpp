#pragma once

#include "actors/builder/builder.hpp"
#include "actors/pool_manager/scheduler.hpp"
#include "actors/triggers/positions.hpp"
#include "actors/triggers/trigger_registry.hpp"
#include "actors/watcher/watcher.hpp"
#include "dispatch/published.hpp"
#include "dispatch/route_table.hpp"
#include "messages/protocols/directory.hpp"
#include "messages/protocols/link.hpp"

#include "base/duty.hpp"
#include <functional>

namespace troupe::actors {

/// What a node's actors are made from. The store and the launcher come as factories, so that no
/// actor knows which implementation it has, and so that either can be restarted.
struct node_plan {
  std::function<store_actor(caf::actor_system&)> spawn_store;
  std::function<launcher_actor(caf::actor_system&, term)> spawn_launcher;
  /// Set only on a cluster.
  std::function<supervised_actor(caf::actor_system&, const node_directory&, term)> spawn_ingress =
      {};
  /// Set only on a node with links. Any other node holds the elected roles from start to end.
  std::function<supervised_actor(caf::actor_system&, peers_actor, term_listener)> spawn_membership =
      {};
  link_services links = {};
  std::function<std::unique_ptr<position_store>(term)> open_positions = {};
  event_suppliers suppliers = {};
  own_broker broker = {};
  node_identity identity;
  watch_scope scope;
  capacity limits;
  build_limits builds = {};
  /// After a change of its phase, send the supervisor a `wake_up`.
  std::shared_ptr<duty> own_duty = std::make_shared<duty>();

  std::shared_ptr<dispatch::published<dispatch::route_table>> routes;
  std::shared_ptr<dispatch::published<node_directory>> directory;
};

/// Runs the actors that the node's roles call for, and those of an elected role while it is held. A
/// failed actor restarts with all that depend on it. Unless workers end with their launcher, a
/// restart costs no call: leases and waiting callers stay on their boards.
///
/// An exit message ends the supervisor and all its actors.
[[nodiscard]] supervised_actor spawn_supervisor(caf::actor_system& system, node_plan plan);

} // namespace troupe::actors
