#pragma once

#include "actors/triggers/trigger.hpp"
#include "actors/triggers/trigger_registry.hpp"
#include "base/duty.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/triggers.hpp"

namespace troupe::actors {

struct triggers_context {
  trigger_context shared;
  own_broker broker;
  position_store_opener open_positions;
  store_actor store;
  watcher_actor watcher;
  /// A trigger runs in the process that has claimed it, so a restart moves each one by itself.
  std::shared_ptr<const duty> own_duty = std::make_shared<duty>();
};

/// The actor alone writes the conditions of event triggers. Their actors end with it.
[[nodiscard]] triggers_actor spawn_triggers(caf::actor_system& system, triggers_context context);

} // namespace troupe::actors
