#pragma once

#include "actors/pool/claims.hpp"
#include "messages/protocols/launcher.hpp"
#include "messages/protocols/store.hpp"

namespace troupe::actors {

/// The environment changed, though not its runtime.
struct configure_pool {
  std::shared_ptr<const environment> env;
  std::size_t size = 0;
};

/// Sent when the pool's workers begin or cease to fail.
struct pool_health {
  std::string pool_id;
  std::optional<failure> trouble;
};

} // namespace troupe::actors

TROUPE_LOCAL_MESSAGE(actors::claim_worker)
TROUPE_LOCAL_MESSAGE(actors::cancel_claim)
TROUPE_LOCAL_MESSAGE(actors::load_began)
TROUPE_LOCAL_MESSAGE(actors::configure_pool)
TROUPE_LOCAL_MESSAGE(actors::pool_health)

namespace troupe::actors {

using pool_actor =
    supervised_actor::extend<caf::reacts_to<configure_pool>, caf::reacts_to<claim_worker>,
                             caf::reacts_to<cancel_claim>>;

using pool_owner = caf::typed_actor<caf::reacts_to<load_began>, caf::reacts_to<load_failed>,
                                    caf::reacts_to<pool_health>>;

/// The pool ends when `owner` does. Its generic workers belong to the launcher, and outlive it.
/// `trouble` is what its predecessor last reported, so that the owner hears of a recovery.
/// Given a `store`, the pool takes its trouble from the environment's stored condition instead, and
/// then sends a `pool_health` in any case.
[[nodiscard]] pool_actor spawn_pool(caf::actor_system& system, configure_pool config,
                                    launcher_actor launcher, pool_owner owner,
                                    const std::optional<failure>& trouble, store_actor store = {});

} // namespace troupe::actors
