#pragma once

// What a launcher does to a pod. Each call blocks, and gives up when its stop flag is raised.

#include "k8s/client/api_client.hpp"
#include "k8s/launcher/pod_view.hpp"
#include "k8s/sidecar/claim.hpp"
#include "net/auth/request_signature.hpp"

namespace troupe::k8s {

class pod_calls {
public:
  using stop_ptr = std::shared_ptr<const stop_flag>;

  pod_calls(api_client api, std::string revision_key, archive_source archives,
            std::uint64_t term_number)
      : api_{std::move(api)}, signer_{revision_key}, revision_key_{std::move(revision_key)},
        archives_{std::move(archives)}, term_number_{term_number} {}

  [[nodiscard]] std::string public_key() const { return signer_.public_key(); }

  /// Asks the sidecar, and stamps a loaded pod as ours. Throws if the sidecar cannot be asked, or
  /// if a generic runtime does not listen yet.
  [[nodiscard]] pod_state check_and_stamp(const pod_view& pod, const stop_ptr& stop) const;

  /// Has the pod load the function, and returns how long fetching the code took. Throws
  /// `errc::worker_lost` if the pod could not be claimed, `errc::unavailable` if the runtime gave
  /// no answer, and otherwise an error for the function's author.
  [[nodiscard]] duration claim(const pod_view& pod, const resolved_function& function,
                               const stop_ptr& stop) const;

  /// Takes the pod out of its pool. Throws `errc::worker_lost` if it is no longer in it.
  void relabel(const pod_view& pod, const resolved_function& function, const stop_ptr& stop) const;

  /// Succeeds if the object exists already: the answer to an earlier try may have been lost.
  void create(const char* plural, const std::string& ns, const json::object& manifest,
              const stop_ptr& stop) const;

  /// Tries until the pod is deleted, since it counts against limits until then.
  void remove(const pod_view& pod, bool at_once, const stop_ptr& stop) const;

  /// Sends a signed request to the pod's sidecar.
  [[nodiscard]] net::http_response ask(const pod_view& pod, net::client_request request,
                                       const net::wait_limit& limit) const;

private:
  void stamp(const pod_view& pod, const stop_ptr& stop) const;

  api_client api_;
  net::request_signer signer_;
  std::string revision_key_;
  archive_source archives_;
  std::uint64_t term_number_;
};

} // namespace troupe::k8s
