#pragma once

#include "dispatch/published.hpp"
#include "messages/delivery_catalog.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/watcher.hpp"

#include <functional>

namespace troupe::actors {

struct watch_scope {
  std::string revision_key;
  capabilities can = machine_capabilities;
  std::vector<std::string> namespaces = {""}; ///< The empty one stands for all.
  std::function<bool(const runtime_spec&)> is_own_runtime = {};
  std::size_t max_workers = scaling_policy{}.max_workers;
  /// The watcher keeps this current, for the ledger's thread.
  std::shared_ptr<dispatch::published<delivery_catalog>> deliveries =
      std::make_shared<dispatch::published<delivery_catalog>>();
};

[[nodiscard]] watcher_actor spawn_watcher(caf::actor_system& system, store_actor store,
                                          watch_scope scope);

} // namespace troupe::actors
