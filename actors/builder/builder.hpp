#pragma once

#include "messages/protocols/launcher.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/watcher.hpp"

namespace troupe::actors {

using builder_actor = supervised_actor::extend_with<change_listener>;

struct build_limits {
  std::size_t at_once = 2;
  duration timeout = 30min;
};

struct builder_context {
  build_limits limits;
  capabilities can = machine_capabilities;
  store_actor store;
  watcher_actor watcher;
  launcher_actor launcher;
  bool counts_cut_offs = true; ///< Not after a restart that was asked for, which no build causes.
};

/// Builds every package that has a source, and owns its status. Builds end with it.
[[nodiscard]] builder_actor spawn_builder(caf::actor_system& system, builder_context context);

} // namespace troupe::actors
