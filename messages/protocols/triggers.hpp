#pragma once

#include "messages/protocols/watcher.hpp"

namespace troupe {

struct retire_triggers {};

struct triggers_left {
  std::size_t count = 0;
};

} // namespace troupe

TROUPE_LOCAL_MESSAGE(retire_triggers)
TROUPE_LOCAL_MESSAGE(triggers_left)

namespace troupe {

/// Runs the timers, watches and queue triggers; or, as the dispatcher, the stored calls.
using triggers_actor = supervised_actor::extend_with<change_listener>::extend<
    // From now on no trigger starts a call, and each ends once its open calls have. Repeat the
    // request to learn when all have ended.
    caf::replies_to<retire_triggers>::with<triggers_left>>;

} // namespace troupe
