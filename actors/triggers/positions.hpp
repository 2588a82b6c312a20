#pragma once

#include "messages/positions.hpp"
#include "messages/protocols/common.hpp"

#include <functional>
#include <set>

namespace troupe::actors {

struct load_position {
  std::string uid;
};

struct stored_position {
  std::string json; ///< Empty if there is none.
};

struct save_position {
  std::string uid;
  std::string json;
};

struct forget_position {
  std::string uid;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::load_position)
TROUPE_LOCAL_MESSAGE(actors::stored_position)
TROUPE_LOCAL_MESSAGE(actors::save_position)
TROUPE_LOCAL_MESSAGE(actors::forget_position)

namespace troupe::actors {

using positions_actor =
    supervised_actor::extend<caf::replies_to<load_position>::with<stored_position>,
                             // Answers once the position is durable. If another node wrote it
                             // meanwhile, the actor ends.
                             caf::replies_to<save_position>::with<done>,
                             // For a trigger that is gone.
                             caf::reacts_to<forget_position>>;

using position_store_opener = std::function<std::unique_ptr<position_store>()>;

/// The position store's only user. Requests that arrive during a write share the next write. It
/// removes the positions of triggers other than `living`.
[[nodiscard]] positions_actor spawn_positions(caf::actor_system& system, position_store_opener open,
                                              std::set<std::string> living);

} // namespace troupe::actors
