#pragma once

#include "k8s/client/api_client.hpp"
#include "messages/object_feed.hpp"

namespace troupe::k8s {

/// With `after` zero it begins with a list. `tell` is called on a thread of the feed's.
[[nodiscard]] std::unique_ptr<object_feed> open_feed(const api_client& api, const std::string& ns,
                                                     const watch_spec& spec, store_version after,
                                                     std::function<void(feed_update)> tell);

} // namespace troupe::k8s
