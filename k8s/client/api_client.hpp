#pragma once

#include "base/json.hpp"
#include "k8s/client/kubeconfig.hpp"
#include "net/blocking/client.hpp"

namespace troupe::k8s {

/// An API server that has just started refuses everybody until it has read the roles.
inline constexpr int tolerated_refusals = 4;

inline constexpr std::size_t max_response_bytes = 1U << 30U;

/// A cluster's API server, for threads that may block. Copies share connections and credentials.
class api_client {
public:
  explicit api_client(cluster_config config);

  /// A copy whose requests and pauses end, with `errc::unavailable`, when `stop` is raised.
  [[nodiscard]] api_client until(std::shared_ptr<const stop_flag> stop) const;

  /// A copy that changes nothing once `holds_role` is false.
  [[nodiscard]] api_client only_while(std::function<bool()> holds_role) const;
  /// Throws `errc::unavailable` if `holds_role` is false.
  void require_role() const;

  [[nodiscard]] net::wait_limit limit(time_point deadline) const { return {deadline, stop_}; }
  [[nodiscard]] const std::string& server() const;

  /// Waits out a 429, and renews credentials that are refused. The response may have any status.
  [[nodiscard]] net::http_response send(net::client_request request, time_point deadline) const;
  /// As `send`, but throws unless the status is a success.
  [[nodiscard]] net::http_response open(net::client_request request, time_point deadline) const;
  /// As `open`, with the whole body, within half a minute.
  std::string fetch(net::client_request request) const; // NOLINT(*-nodiscard)

  /// Opens a dedicated connection for a protocol upgrade, and adds the credentials to `request`.
  [[nodiscard]] std::unique_ptr<net::byte_stream> connect_for(net::client_request& request,
                                                              time_point deadline) const;
  [[nodiscard]] std::string authority() const;

  /// Returns false if the client was stopped meanwhile.
  [[nodiscard]] bool pause(duration length) const;
  /// Repeats `work`, with back-off, for as long as it finds the server unavailable, and a few
  /// times if it is forbidden.
  void persist(const std::function<void()>& work) const;

private:
  struct shared;
  std::shared_ptr<shared> shared_;
  std::shared_ptr<const stop_flag> stop_;
  std::function<bool()> holds_role_;
};

enum class patch_type : std::uint8_t { merge, json, apply };

[[nodiscard]] net::client_request with_json(std::string method, std::string target,
                                            std::string body);
[[nodiscard]] net::client_request patch(patch_type type, std::string target,
                                        const json::value& body);

/// What a `Status` object, or any other body of a refusal, means for the caller.
[[nodiscard]] error refusal_of(int status, std::string_view body);

} // namespace troupe::k8s
