#pragma once

// Where a cluster is, and how to sign in to it.

#include "base/files.hpp"
#include "net/blocking/client.hpp"
#include "resources/kinds.hpp"

namespace troupe::k8s {

/// A program that prints credentials.
struct exec_plugin {
  std::vector<std::string> command;
  string_map variables;
  std::string api_version;
  std::string install_hint;
  bool wants_cluster_info = false;
};

struct cluster_config {
  std::string server;
  std::string tls_name; ///< If the certificate is for another name than the server's.
  net::tls_options tls;
  std::string token;
  fs::path token_file; ///< Wins over `token`.
  std::optional<exec_plugin> plugin;
  std::string ns = "default";
};

[[nodiscard]] bool is_in_pod();

/// Reads `file`, or without one what kubectl would: the files of `$KUBECONFIG`, `~/.kube/config`,
/// or the pod's service account. An empty `context` is the current one.
[[nodiscard]] cluster_config find_cluster(const fs::path& file, const std::string& context);

} // namespace troupe::k8s
