#include "ledger/alarms.hpp"

#include "ledger/calls.hpp"

namespace troupe::ledger {

wall_time set_alarm(transaction& ledger, const actor_id& actor, wall_time time) {
  while (const auto old = first_call_of(ledger, {actor.function, alarms_backlog}, actor.key))
    remove(ledger, *old);
  if (time == wall_time{})
    return time;
  return add(ledger, {.target = actor.function,
                      .request = {},
                      .delay = std::max(time - ledger.now, 0ms),
                      .trigger = alarms_backlog,
                      .actor = actor.key})
      .starts;
}

void note_alarm(transaction& ledger, const actor_id& id) {
  auto actor = read_actor(ledger, id);
  const auto call = first_call_of(ledger, {id.function, alarms_backlog}, id.key);
  const auto time = call ? call->starts : wall_time{};
  if (actor.alarm == time)
    return;
  actor.alarm = time;
  if (!call && actor.field_count == 0)
    erase_actor(ledger, actor);
  else
    save(ledger, actor);
}

} // namespace troupe::ledger
