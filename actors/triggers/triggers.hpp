#pragma once

#include "actors/triggers/trigger.hpp"
#include "actors/triggers/trigger_book.hpp"
#include "messages/protocols/store.hpp"
#include "messages/protocols/triggers.hpp"

namespace troupe::actors {

struct triggers_context {
  trigger_context shared;
  own_broker broker;
  position_store_opener open_positions;
  store_actor store;
  watcher_actor watcher;
};

/// It alone writes these triggers' conditions. Their actors end with it.
[[nodiscard]] triggers_actor spawn_triggers(caf::actor_system& system, triggers_context context);

} // namespace troupe::actors
