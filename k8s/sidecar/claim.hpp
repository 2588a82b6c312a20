#pragma once

// The node's one order to a sidecar: which files to put where, and which call to make then. It says
// everything, so the sidecar needs no access to Kubernetes, and no knowledge of resources.

#include "base/json.hpp"
#include "k8s/sidecar/code_transfer.hpp"
#include "messages/changes.hpp"
#include "net/blocking/client.hpp"

#include <optional>

namespace troupe::k8s {

/// Where a pod's two programs listen. A container function and a builder have ports of their own.
struct pod_ports {
  std::uint16_t runtime = 8888;
  std::uint16_t sidecar = 8000;

  [[nodiscard]] static pod_ports around(std::uint16_t runtime_port) {
    return {runtime_port, static_cast<std::uint16_t>(runtime_port == 8000 ? 8002 : 8000)};
  }
};

/// How a sidecar answers a claim. The body explains.
enum class claim_status : std::uint16_t {
  loaded = 200,
  unsigned_request = 401,
  already_claimed = 409,
  load_failed = 422,
  runtime_fell_silent = 502, ///< It got the load call, and gave no answer.
  runtime_not_listening = 503,
};

/// Where the runtime will find the function's code.
[[nodiscard]] fs::path code_path_of(const resolved_function& function);

[[nodiscard]] std::string write_claim(const resolved_function& function,
                                      const archive_source& archives,
                                      std::string_view function_key);

/// Fetches, verifies and unpacks the code, and writes the other files, all below `root`.
void place_files(const json::value& claim, const fs::path& root);

/// Nothing for a container or a server, which take no load call.
[[nodiscard]] std::optional<net::client_request> load_request_in(const json::value& claim);

} // namespace troupe::k8s
