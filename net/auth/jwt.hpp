#pragma once

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/time.hpp"

// The node's own tokens for routes and tools: JWTs, signed with HS256.
namespace troupe::net {

/// Marks a token for tools, and names the namespaces whose tools it opens.
inline constexpr std::string_view tool_namespaces_claim = "allowed_namespaces";

/// Whether the claims have an expiry, and `now` lies between any `nbf` and that.
[[nodiscard]] bool is_current(const json::value& claims, wall_time now);

[[nodiscard]] std::string make_jwt(const std::string& key, const std::string& issuer, wall_time now,
                                   duration lifetime);

/// The claims. Fails unless the token is signed with that key.
[[nodiscard]] outcome<json::value> read_jwt(const std::string& key, std::string_view token);

} // namespace troupe::net
