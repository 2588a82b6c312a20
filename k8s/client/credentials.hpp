#pragma once

#include "k8s/client/kubeconfig.hpp"

#include <mutex>

namespace troupe::k8s {

struct identity {
  std::string token;
  net::http_client client; ///< Replaced, with its connections, when the certificate changes.
};

/// Keeps a cluster's credentials fresh. Safe to use from several threads.
class credentials {
public:
  explicit credentials(cluster_config config);

  /// Reads the token file, or runs the plugin if what it last gave has expired.
  [[nodiscard]] identity current();

  /// Notes that the server refused the credentials. Returns whether `current` may give new ones.
  [[nodiscard]] bool refused();

private:
  void run_plugin();

  const cluster_config config_;
  std::mutex mutex_;
  identity identity_;
  net::tls_options tls_options_;
  wall_time expires_;
};

} // namespace troupe::k8s
