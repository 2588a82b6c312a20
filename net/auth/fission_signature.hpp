#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace troupe::net {

inline constexpr std::string_view fission_signature_header = "X-Fission-Auth-Signature";
inline constexpr std::string_view fission_timestamp_header = "X-Fission-Auth-Timestamp";
inline constexpr std::string_view fission_namespace_header = "X-Fission-Auth-Namespace";

/// Marks a request that reaches the API with no token, so that the API checks its signature.
inline constexpr std::string_view unverified_header = "X-Troupe-Unverified";

/// A request as Fission's CLI and services sign it for the storage service.
struct storage_request {
  std::string_view method;
  std::string_view target;
  std::string_view body_digest;
  std::int64_t unix_time = 0;
  std::string_view ns = {}; ///< Selects that namespace's key.
};

[[nodiscard]] std::string fission_signature(std::string_view master_key,
                                            const storage_request& request);

} // namespace troupe::net
