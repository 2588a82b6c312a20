#pragma once

#include "base/duty.hpp"
#include "messages/protocols/releaser.hpp"
#include "messages/protocols/store.hpp"
#include "messages/stored_calls.hpp"

namespace troupe::actors {

/// Stores, marks and removes versions, carries out rollbacks, and writes the status of aliases. The
/// watcher says what is due, so it keeps nothing that a successor needs. It writes only while its
/// process is the active one.
[[nodiscard]] releaser_actor spawn_releaser(caf::actor_system& system, store_actor store,
                                            watcher_actor watcher, ledger_service ledger,
                                            std::shared_ptr<const duty> own_duty);

} // namespace troupe::actors
