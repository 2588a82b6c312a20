#pragma once

#include "dispatch/slot_board.hpp"
#include "messages/protocols/pool_manager.hpp"

namespace troupe::actors {

/// Names its board, because the router stands in for a function whose actor does not exist yet.
struct board_changed {
  dispatch::board_ptr board;
};

/// A function actor answers with `holdings`, or ends if it has no lease and no caller.
struct report_holdings {
  std::uint64_t round = 0;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::board_changed)
TROUPE_LOCAL_MESSAGE(actors::report_holdings)

namespace troupe::actors {

using board_listener = caf::typed_actor<
    // Callers came or went, a lease has drained, or the function changed. A repeat is harmless.
    caf::reacts_to<board_changed>>;

using function_actor =
    supervised_actor::extend_with<board_listener,
                                  lease_holder>::extend<caf::reacts_to<report_holdings>>;

/// Reports pass through the router, which alone can tell when they are complete.
using function_owner = caf::typed_actor<caf::reacts_to<holdings>>;

/// What all function actors of one router have in common.
struct function_context {
  std::string router_name;
  function_owner router;
  lease_source pool_manager;
};

/// The actor first reports its holdings in `round`. It ends by itself once its function is deleted
/// and drained, or when the router ends.
[[nodiscard]] function_actor spawn_function(caf::actor_system& system, function_context context,
                                            dispatch::board_ptr board, std::uint64_t round);

/// Lets a board reach an actor's mailbox.
[[nodiscard]] dispatch::slot_board::alert mailbox_of(board_listener listener);

} // namespace troupe::actors
