#pragma once

// What an installation keeps in its cluster, and what it may read there.

#include "k8s/client/collection.hpp"
#include "messages/nodes.hpp"

namespace troupe::k8s {

/// On every object that a node makes, with the installation's name.
inline constexpr std::string_view installation_label = "troupe/installation";
/// On the ConfigMaps in which timers and watches keep their positions.
inline constexpr std::string_view position_label = "troupe/position";

struct installation {
  std::string name;
  std::string own_namespace;
  std::vector<std::string> namespaces; ///< The namespaces served. An empty name means all.

  [[nodiscard]] std::string selector() const;
};

struct installation_keys {
  std::string admin_token;
  std::string revision_key;
};

/// Leaves out the Secrets and ConfigMaps that no function may have.
[[nodiscard]] collection collection_of(kind what, std::string ns = {});

/// The namespaces in which the node may list all that it watches: deleting a namespace also deletes
/// the node's rights in it. Throws, with a remedy, if there is none.
[[nodiscard]] std::vector<std::string>
accessible_namespaces(const api_client& api, const installation& ours, role_set roles);

/// The keys in the installation's Secret. Any that it lacks are stored from `fresh`.
[[nodiscard]] installation_keys establish_keys(const api_client& api, const installation& ours,
                                               const installation_keys& fresh);

[[nodiscard]] std::string admin_token_of(const api_client& api, const std::string& ns,
                                         const std::string& installation_name);

} // namespace troupe::k8s
