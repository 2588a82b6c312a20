#pragma once

#include "base/task_group.hpp"
#include "messages/subscription.hpp"

namespace troupe::net {

/// Consumes on a thread of `threads`, which may outlast the subscription by some seconds, and which
/// calls `tell`.
[[nodiscard]] std::unique_ptr<subscription> subscribe(task_group& threads, subscription_plan plan,
                                                      std::function<void(queue_update)> tell);

} // namespace troupe::net
