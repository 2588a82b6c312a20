#pragma once

#include "messages/changes.hpp"
#include "messages/objects.hpp"
#include "messages/protocols/common.hpp"

namespace troupe {
struct subscribe;
struct await_version;
struct read_catalog {};
struct catalog_snapshot {
  std::shared_ptr<const changes> all;
};
} // namespace troupe

TROUPE_LOCAL_MESSAGE(changes)
TROUPE_LOCAL_MESSAGE(subscribe)
TROUPE_LOCAL_MESSAGE(await_version)
TROUPE_LOCAL_MESSAGE(read_catalog)
TROUPE_LOCAL_MESSAGE(catalog_snapshot)

namespace troupe {

using change_listener = caf::typed_actor<
    // The first batch is complete, and the others are differences.
    caf::reacts_to<changes>,
    // Answers once a first batch, and every batch sent before this message, has taken effect.
    caf::replies_to<flush>::with<done>>;

struct subscribe {
  change_listener listener;
};

struct await_version {
  kind what;
  object_key key = {};
  store_version version = 0; ///< Zero waits until there is no such object.
  bool and_releases = false; ///< Also until no function that it concerns has one under way.
};

using watcher_actor = supervised_actor::extend<
    // Lasts until the listener ends.
    caf::reacts_to<subscribe>,
    // Every object, in key order. Fails until every kind is listed.
    caf::replies_to<read_catalog>::with<catalog_snapshot>,
    // Answers once every kind is listed, and the listeners have been sent that version.
    caf::replies_to<await_version>::with<done>>;

} // namespace troupe
