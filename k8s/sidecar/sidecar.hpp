#pragma once

// The sidecar of a worker's pod.
//
//   POST /claim   signed; see `claim.hpp`. The first one takes the pod for good.
//   GET  /state   signed; what it holds, once the runtime listens or ten seconds have passed.
//   POST /build   signed, in a builder's pod, as is `POST /store`; see `build_workspace.hpp`.
//   GET  /drain   for the kubelet, before it stops the pod: returns once no call is open.

#include <cstdint>
#include <string>

namespace troupe::k8s {

/// Where the sidecar's own volume is mounted.
inline constexpr const char* sidecar_folder = "/run/troupe";

/// Serves until the process is ended. With `has_own_server`, nothing listens before the claim.
[[noreturn]] void run_sidecar(const std::string& public_key, const std::string& pod_uid,
                              std::uint16_t runtime_port, bool has_own_server);

} // namespace troupe::k8s
