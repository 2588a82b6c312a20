#pragma once

// How code gets into a pod, and a build's result out of it. The node describes a transfer in JSON,
// and the sidecar carries it out.

#include "base/json.hpp"
#include "workers/code.hpp"

namespace troupe::k8s {

struct archive_source {
  std::string url; ///< Of the admin listener.
  std::string admin_token;
  workers::unpack_limits limits;
};

/// `max_wait` is how long the sidecar retries, as while an API node restarts.
[[nodiscard]] json::object describe_transfer(const code_source& code,
                                             const archive_source& archives, duration max_wait);

[[nodiscard]] workers::unpack_limits limits_in(const json::value& transfer);

/// Fetches, verifies and unpacks.
void receive_code(const json::value& transfer, const fs::path& target, bool keep_archive);

void send_archive(const json::value& transfer, const fs::path& archive);

} // namespace troupe::k8s
