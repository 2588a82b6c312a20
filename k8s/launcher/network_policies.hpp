#pragma once

#include "k8s/client/reconciler.hpp"
#include "k8s/installation.hpp"

#include <set>

namespace troupe::k8s {

/// Keeps the workers' NetworkPolicy in each namespace that has a pool. A policy covers one
/// namespace, and the chart cannot know which ones will be used.
class network_policies {
public:
  network_policies(const api_client& api, installation ours, json::object spec);

  void cover(const std::string& ns);

  /// Stops repairing the other policies. They stay, since pods outlive their pool.
  void keep_only(const std::set<std::string>& namespaces);

private:
  [[nodiscard]] object_key key_in(const std::string& ns) const;

  installation ours_;
  json::object spec_;
  std::set<std::string> covered_;
  reconciler policies_;
};

} // namespace troupe::k8s
