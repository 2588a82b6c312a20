#pragma once

#include "messages/protocols/fleets.hpp"
#include "messages/protocols/launcher.hpp"
#include "messages/protocols/peers.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/triggers.hpp"
#include "messages/protocols/watcher.hpp"

namespace troupe {

/// A node's long-lived actors, for code outside the actor system. A restart replaces handles, so
/// read the current directory for each request.
struct node_directory {
  supervised_actor supervisor;
  store_actor store;
  watcher_actor watcher;
  peers_actor peers;
  launcher_actor launcher;   ///< Null unless this node holds the pool role.
  fleet_admin pool_manager;  ///< Likewise.
  triggers_actor triggers;   ///< Null unless this node holds the triggers role.
  triggers_actor dispatcher; ///< Likewise, and null without a ledger.
  std::vector<change_listener> listeners;
};

} // namespace troupe
