#pragma once

#include "k8s/client/api_client.hpp"
#include "k8s/launcher/pod_view.hpp"
#include "workers/log_store.hpp"

namespace troupe::k8s {

/// Copies what loaded pods have printed into a log buffer, when somebody reads it and before a pod
/// is deleted. No log is streamed, so a call causes no request. Safe to use from several threads.
class pod_logs {
public:
  void track(const pod_view& pod, const std::string& function_uid);
  void untrack(const worker_id& worker);

  /// `collect` and `read` block. A pod whose log cannot be read is left out.
  void collect(const api_client& api, const pod_view& pod);
  [[nodiscard]] log_lines read(const api_client& api, const read_log& request);

  /// The cluster's own log store is the one that lasts.
  workers::log_store buffer{{}, {.max_bytes = 16U << 20U}};

private:
  struct source {
    source(pod_view taken, std::string uid) : pod{std::move(taken)}, function_uid{std::move(uid)} {}

    const pod_view pod; ///< As it was when it got its function.
    const std::string function_uid;
    std::mutex mutex;
    std::string last_time;
    time_point last_pull;
  };

  [[nodiscard]] static std::vector<workers::printed_line> pull(const api_client& api, source& from,
                                                               bool is_restarted);

  std::mutex mutex_;
  std::map<worker_id, std::shared_ptr<source>> sources_;
};

} // namespace troupe::k8s
