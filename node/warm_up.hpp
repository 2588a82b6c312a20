#pragma once

#include "api/node_client.hpp"
#include "node/handover.hpp"

// What a restart does about workers, which end with the process that started them.
namespace troupe::node {

[[nodiscard]] warm_list list_warm(const api::node_client& node);

/// Loads as many workers as the predecessor has, where there is room. Throws if a function that was
/// serving cannot load, or if we are asked to stop.
void warm_up(const api::node_client& node, const warm_list& warm,
             const std::shared_ptr<const duty>& own, stop_signals& signals);

/// Lets each function scale as it says again.
void end_warm_up(const api::node_client& node);

/// From now on a worker is stopped soon after it goes idle, which frees its memory and its port.
void shed_workers(const api::node_client& node);

} // namespace troupe::node
