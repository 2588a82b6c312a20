#pragma once

#include "k8s/installation.hpp"
#include "messages/triggers/positions.hpp"

namespace troupe::k8s {

/// Keeps each position in a ConfigMap, and replaces that only at the version that it knows.
[[nodiscard]] std::unique_ptr<position_store> open_position_maps(api_client api, installation ours);

} // namespace troupe::k8s
