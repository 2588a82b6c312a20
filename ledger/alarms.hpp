#pragma once

#include "ledger/actors.hpp"

// A key's alarm is its open call in the function's backlog of alarms. That has no limit, since each
// key has at most one.
namespace troupe::ledger {

/// Replaces the key's alarm, and returns its time. Zero is none. An alarm that has been taken but
/// has not begun its turn never will.
wall_time set_alarm(transaction& ledger, const actor_id& actor, wall_time time);

/// Brings the key's record in line with its alarm's call, after that has ended or been redriven.
void note_alarm(transaction& ledger, const actor_id& id);

} // namespace troupe::ledger
