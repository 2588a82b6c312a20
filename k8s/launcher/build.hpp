#pragma once

#include "k8s/launcher/build_caches.hpp"
#include "k8s/launcher/pod_calls.hpp"
#include "k8s/launcher/pod_logs.hpp"
#include "k8s/launcher/pod_settings.hpp"
#include "messages/builds.hpp"

namespace troupe::k8s {

/// The launcher's parts that a build uses.
struct build_tools {
  const api_client& api;
  const pod_calls& calls;
  pod_logs& logs;
  build_caches& caches;
  const pod_settings& pods;
  const archive_source& archives;
};

/// Runs the build in a pod of its own, and blocks until its result is stored or it has failed. The
/// launcher deletes the pod, as it does the build pods that a predecessor left.
[[nodiscard]] build_result build_in_pod(const build_tools& tools, const run_build& order,
                                        const net::wait_limit& limit);

} // namespace troupe::k8s
