#pragma once

#include "k8s/client/api_client.hpp"
#include "messages/protocols/launcher.hpp"

namespace troupe::k8s {

/// What the pods in a `PodMetricsList` use, without their sidecars.
[[nodiscard]] workers_measured usage_in(const json::value& list);

/// Asks the `metrics.k8s.io` API about a function's pods. Throws if the cluster has no such API, or
/// the answer takes more than a second.
[[nodiscard]] workers_measured measure_pods(const api_client& api, const std::string& ns,
                                            const std::string& function_uid);

} // namespace troupe::k8s
