#pragma once

#include "base/json.hpp"
#include "k8s/sidecar/claim.hpp"
#include "messages/workers.hpp"
#include "resources/kinds.hpp"

namespace troupe::k8s {

// What we write on a worker's pod, beside Fission's labels.
inline constexpr std::string_view pool_label = "troupe/pool";
inline constexpr std::string_view build_label = "troupe/build";
inline constexpr std::string_view port_annotation = "troupe/port";
inline constexpr std::string_view revision_annotation = "troupe/revision";
inline constexpr std::string_view term_annotation = "troupe/term";
inline constexpr std::string_view proof_annotation = "troupe/proof";
inline constexpr std::string_view runtime_name_annotation =
    "kubectl.kubernetes.io/default-container";

/// What a launcher needs to know of a pod.
struct pod_view {
  object_key key;
  std::string uid;
  object_key pool; ///< With the pod's own namespace, so that no label can put it in another's pool.
  std::string environment;
  std::string build; ///< The id of the build that it is for, if it is no worker.
  std::string address;
  pod_ports ports;
  std::string runtime_name;
  std::string
      container; ///< The id of the runtime's container while that runs. A restart changes it.
  duration drain_time{}; ///< How long its calls may go on after it is deleted.
  bool is_ready = false;
  bool is_taken = false;
  bool is_standalone = false; ///< No Deployment will remove or replace it.
  bool is_terminating = false;
  bool is_finished = false; ///< As after an eviction by the kubelet. Nobody else deletes it.
  bool has_exited = false;  ///< A container has exited, and is not running again.
  bool was_out_of_memory = false;
  bool was_killed = false; ///< Its runtime last ended by SIGKILL or SIGTERM, but not by OOM.
  std::string ending;      ///< How its runtime last ended, to follow the words "the worker".
  std::optional<start_failed> trouble;

  /// Set if this installation relabelled the pod, and its container has not restarted since.
  std::optional<loaded_worker> loaded;
};

/// How what a sidecar holds compares with its pod's labels.
enum class pod_state : std::uint8_t {
  as_labelled,
  serving_otherwise, ///< As when a pool manager ended between a lease and its relabel.
  unusable,
};

[[nodiscard]] pod_view view_of(const json::value& pod, std::string_view revision_key);

/// Ties a pod's labels to the installation's key. Anybody who may create pods can copy labels, and
/// would otherwise be given another function's calls at the next restart.
[[nodiscard]] std::string proof_for(const pod_view& pod, std::string_view function_uid,
                                    std::string_view revision, std::string_view revision_key);

} // namespace troupe::k8s
