#pragma once

#include "actors/triggers/positions.hpp"
#include "actors/triggers/source.hpp"

namespace troupe::actors {

struct retire {};

struct function_slots {
  std::size_t count = 0;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::retire)
TROUPE_LOCAL_MESSAGE(actors::function_slots)
TROUPE_LOCAL_MESSAGE(actors::trigger_health)

namespace troupe::actors {

using trigger_actor = supervised_actor::extend<caf::reacts_to<function_slots>,
                                               // After its answer the actor starts no call. It ends
                                               // once its calls have, and its position is stored.
                                               caf::replies_to<retire>::with<done>>;

using health_listener = caf::typed_actor<caf::reacts_to<trigger_health>>;

struct trigger_context {
  call_service router;
  event_suppliers suppliers;
};

/// One timer, watch or queue trigger. `positions` may be null for a queue.
[[nodiscard]] trigger_actor spawn_trigger(caf::actor_system& system, trigger_plan plan,
                                          std::shared_ptr<const trigger_context> context,
                                          positions_actor positions, health_listener owner);

} // namespace troupe::actors
