#pragma once

#include "messages/triggers/subscription.hpp"
#include "net/blocking/task_group.hpp"

namespace troupe::net {

/// Consumes on a thread of `threads`, which may outlast the subscription by some seconds, and which
/// calls `tell`.
[[nodiscard]] std::unique_ptr<subscription> subscribe(task_group& threads, subscription_plan plan,
                                                      std::function<void(queue_news)> tell);

} // namespace troupe::net
