#pragma once

#include "k8s/installation.hpp"
#include "k8s/launcher/pod_template.hpp"
#include "k8s/sidecar/claim.hpp"
#include "messages/nodes.hpp"
#include "messages/protocols/launcher.hpp"

namespace troupe::k8s {

struct launcher_settings {
  installation ours;
  pod_settings pods;
  archive_source archives;
  std::string revision_key;
  json::object network_policy = {}; ///< The spec for each namespace with a pool, or empty.
  term term_number = 0;             ///< Zero on a node without elections.
};

/// The launcher whose workers are pods. They outlive it, and its successor adopts them.
[[nodiscard]] launcher_actor spawn_launcher(caf::actor_system& system, api_client api,
                                            launcher_settings settings);

} // namespace troupe::k8s
