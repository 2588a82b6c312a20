#pragma once

// The pods of workers: an environment's generic ones, in a Deployment, and a function's own.

#include "k8s/launcher/pod_settings.hpp"
#include "messages/changes.hpp"

namespace troupe::k8s {

/// Stands for a pool id in names and labels.
[[nodiscard]] std::string pool_hash(std::string_view pool_id);

/// Names the pool's Deployment, or starts the names of a function's own pods.
[[nodiscard]] object_key deployment_key(const environment& env);

[[nodiscard]] json::object deployment_of(const environment& env, std::size_t replicas,
                                         const pod_settings& settings);

/// A pod that we create ourselves, for a function's own pool or for a burst. A Deployment would
/// replace each pod that is taken, and then delete the replacement unused.
[[nodiscard]] json::object own_pod_of(const environment& env, const std::string& name,
                                      const pod_settings& settings);

/// The environment, or the function that owns it.
[[nodiscard]] json::array owner_of_pods(const environment& env);

} // namespace troupe::k8s
