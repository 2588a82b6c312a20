#pragma once

#include "messages/protocols/watcher.hpp"
#include "messages/workers.hpp"

TROUPE_LOCAL_MESSAGE(load_observed)

namespace troupe {

using load_listener = caf::typed_actor<caf::reacts_to<load_observed>>;
using releaser_actor = supervised_actor::extend_with<change_listener, load_listener>;

} // namespace troupe
