#pragma once

#include "messages/digest.hpp"
#include "messages/recent.hpp"
#include "messages/text.hpp"

// What a browser gets in place of the admin token. It is signed, not stored, so every node takes it
// and a new admin token ends them all.
namespace troupe {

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

} // namespace troupe
