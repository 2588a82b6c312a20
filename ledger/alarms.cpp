#include "ledger/alarms.hpp"

#include "ledger/calls.hpp"

namespace troupe::ledger {

namespace {

std::optional<call_record> find_alarm(transaction& ledger, const actor_id& actor) {
  const auto* backlog = ledger.find_backlog({actor.function, alarms_backlog});
  return backlog != nullptr ? first_call_of(ledger, *backlog, actor.key) : std::nullopt;
}

} // namespace

wall_time set_alarm(transaction& ledger, const actor_id& actor, wall_time time) {
  while (const auto old = find_alarm(ledger, actor))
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
  const auto call = find_alarm(ledger, id);
  if (const auto time = call ? call->starts : wall_time{}; std::exchange(actor.alarm, time) == time)
    return;
  if (!call && actor.field_count == 0)
    erase_actor(ledger, actor);
  else
    save(ledger, actor);
}

} // namespace troupe::ledger
