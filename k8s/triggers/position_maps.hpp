#pragma once

#include "k8s/installation.hpp"
#include "messages/positions.hpp"

namespace troupe::k8s {

/// Keeps each position in a ConfigMap. A write fails if another node has changed the ConfigMap.
[[nodiscard]] std::unique_ptr<position_store> open_position_maps(api_client api, installation ours);

} // namespace troupe::k8s
