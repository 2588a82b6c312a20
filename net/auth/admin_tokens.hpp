#pragma once

#include "base/digest.hpp"
#include "base/recent.hpp"
#include "base/text.hpp"
#include "resources/archive_url.hpp"

// Tokens that grant a part of what the admin token does. They are signed with it and not stored, so
// every node takes them, and a new admin token ends them all.
namespace troupe::net {

/// The token of a console session.
[[nodiscard]] inline std::string session_token(std::string_view admin_token, wall_second expiry) {
  const auto claim = "session." + std::to_string(expiry);
  return claim + '.' + hmac_sha256_hex(admin_token, claim);
}

/// Nothing unless the token is genuine.
[[nodiscard]] inline std::optional<wall_second> expiry_of_session(std::string_view admin_token,
                                                                  std::string_view token) {
  const auto parts = split(token, '.');
  const auto expiry = parts.size() == 3 ? parse_integer<wall_second>(parts[1]) : std::nullopt;
  return expiry && equal_secrets(token, session_token(admin_token, *expiry)) ? expiry
                                                                             : std::nullopt;
}

/// The bearer token that lets a pod download or upload one archive, and do nothing else.
[[nodiscard]] inline std::string archive_grant(std::string_view admin_token, std::string_view id) {
  return hmac_sha256_hex(admin_token, std::string{archive_query}.append(id));
}

} // namespace troupe::net
