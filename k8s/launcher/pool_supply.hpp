#pragma once

#include "messages/workers.hpp"

#include <map>
#include <optional>

namespace troupe::k8s {

/// Decides how one pool gets its generic pods, and what it is told when it gets none.
class pool_supply {
public:
  /// A Deployment keeps the warm pool's pods. We make the others ourselves: a Deployment would
  /// replace each one that is taken, and then delete the replacement unused.
  struct plan {
    std::size_t standalone = 0;
    std::string pod_stem = {};                ///< The prefix of standalone pods' names.
    std::optional<std::size_t> replicas = {}; ///< A function's own pool has no Deployment.
  };

  void provision(plan wanted);
  void deployment_reported(const std::optional<failure>& refusal) { deployment_refusal_ = refusal; }
  void creation_failed(const std::string& pod, const failure& why, time_point now);
  void pod_appeared(const std::string& pod);
  void pod_failed(failure why) { pod_refusal_ = std::move(why); }

  /// The names of the pods to create, given how many standalone ones there are.
  [[nodiscard]] std::vector<std::string> order_missing(std::size_t standalone,
                                                       std::uint64_t& last_number, time_point now);
  /// How many of the `standalone` pods to delete now.
  [[nodiscard]] std::size_t surplus(std::size_t standalone, time_point now);
  /// The size to give the Deployment now, if any.
  [[nodiscard]] std::optional<std::size_t> rescale(bool is_pod_being_taken);
  /// A start failure that is not reported yet. `trouble` comes from a pod that does not start.
  [[nodiscard]] std::optional<start_failed> news(bool has_ready_pod,
                                                 std::optional<start_failed> trouble);

  [[nodiscard]] bool has_deployment() const { return plan_.replicas.has_value(); }
  [[nodiscard]] time_point next_deadline() const;

private:
  plan plan_;
  std::size_t replicas_ = 0; ///< As the Deployment was last told.
  bool is_applied_ = false;
  time_point shrink_at_ = never; ///< When surplus standalone pods are deleted.
  std::optional<failure> deployment_refusal_;
  std::optional<failure> pod_refusal_;
  std::optional<failure> reported_;
  std::map<std::string, time_point> ordered_; ///< Pods yet to be seen, and until when they count.
};

} // namespace troupe::k8s
