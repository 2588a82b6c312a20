#pragma once

// How nodes and clients find the pods of nodes.

#include "k8s/client/collection.hpp"
#include "messages/nodes.hpp"

namespace troupe::k8s {

/// The pods of one installation's nodes, or of every installation's if the name is empty.
[[nodiscard]] collection node_pods(const std::string& ns,
                                   const std::string& installation_name = {});
[[nodiscard]] role_set roles_of(const json::value& pod);
[[nodiscard]] std::uint16_t port_of(const json::value& pod, std::string_view name);
[[nodiscard]] bool is_ready(const json::value& pod);

struct node_pod {
  object_key key;
  std::uint16_t admin_port = 0;
  std::string admin_token;
};

/// A ready node in `ns`, or in any namespace if `ns` is empty, preferring an API node. The
/// namespace `likely` is tried if we may not list all of them.
[[nodiscard]] node_pod find_node(const api_client& api, const std::string& ns,
                                 const std::string& likely);

} // namespace troupe::k8s
