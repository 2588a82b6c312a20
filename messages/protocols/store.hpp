#pragma once

#include "messages/objects.hpp"
#include "messages/protocols/common.hpp"

TROUPE_LOCAL_MESSAGE(get_object)
TROUPE_LOCAL_MESSAGE(stored_object)
TROUPE_LOCAL_MESSAGE(list_objects)
TROUPE_LOCAL_MESSAGE(object_page)
TROUPE_LOCAL_MESSAGE(write_object)
TROUPE_LOCAL_MESSAGE(watch_objects)
TROUPE_LOCAL_MESSAGE(object_events)
TROUPE_LOCAL_MESSAGE(write_statuses)

namespace troupe {

/// Keeps the resources, in SQLite or in Kubernetes.
using store_actor = supervised_actor::extend<
    // Fails with `not_found`.
    caf::replies_to<get_object>::with<stored_object>,
    // One page, in key order.
    caf::replies_to<list_objects>::with<object_page>,
    // Answers once the write is durable, with the object as stored or as it was last. Fails with
    // `not_found`, `already_exists` or `conflict`. A write that changes nothing keeps the version.
    caf::replies_to<write_object>::with<stored_object>,
    // The events after a version, as soon as there are any. The watcher asks for each batch, so a
    // slow one fills no mailbox: it gets `history_expired`, and lists again.
    caf::replies_to<watch_objects>::with<object_events>,
    // Reports on objects that are gone, and reports that say nothing new, are dropped.
    caf::reacts_to<write_statuses>,
    // Answers once the reports sent before it can be read back.
    caf::replies_to<flush>::with<done>>;

} // namespace troupe
