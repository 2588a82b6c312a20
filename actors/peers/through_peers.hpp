#pragma once

#include "dispatch/published.hpp"
#include "messages/calls.hpp"
#include "messages/protocols/directory.hpp"

namespace troupe::actors {

/// Has the peers actor bring each call to the router that its function or its key belongs to.
[[nodiscard]] call_service
through_peers(const std::shared_ptr<const dispatch::published<node_directory>>& directory);

} // namespace troupe::actors
