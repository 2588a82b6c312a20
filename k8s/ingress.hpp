#pragma once

#include "k8s/installation.hpp"
#include "messages/protocols/directory.hpp"

namespace troupe::k8s {

struct ingress_settings {
  installation ours;
  std::string router_service;
  std::string class_name; ///< Empty for the cluster's default.
};

/// Keeps an Ingress for each trigger that wants one. They are in the installation's own namespace,
/// since an Ingress can only point to a Service in its namespace.
[[nodiscard]] supervised_actor spawn_ingress(caf::actor_system& system, api_client api,
                                             ingress_settings settings, node_directory others);

} // namespace troupe::k8s
