#pragma once

#include "base/duty.hpp"
#include "messages/protocols/triggers.hpp"
#include "messages/stored_calls.hpp"

namespace troupe::actors {

struct dispatcher_context {
  ledger_service ledger;
  call_service router;
  watcher_actor watcher;
  std::shared_ptr<const duty> own_duty = std::make_shared<duty>();
};

/// Delivers the ledger's stored calls. A successor repeats those that it had in flight.
[[nodiscard]] triggers_actor spawn_dispatcher(caf::actor_system& system,
                                              dispatcher_context context);

} // namespace troupe::actors
