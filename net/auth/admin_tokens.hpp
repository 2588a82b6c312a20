#pragma once

#include "base/digest.hpp"
#include "base/recent.hpp"
#include "base/text.hpp"
#include "resources/archive_url.hpp"

// Tokens that grant a part of what the admin token does. They are signed with it and not stored, so
// every node takes them, and a new admin token ends them all.
namespace troupe::net {

struct console_session {
  wall_second expiry = 0;
  bool may_read_state = false;
};

[[nodiscard]] inline std::string session_token(std::string_view admin_token,
                                               const console_session& session) {
  const auto claim =
      (session.may_read_state ? "state." : "session.") + std::to_string(session.expiry);
  return claim + '.' + hmac_sha256_hex(admin_token, claim);
}

/// Nothing unless the token is genuine.
[[nodiscard]] inline std::optional<console_session> session_of(std::string_view admin_token,
                                                               std::string_view token) {
  const auto parts = split(token, '.');
  if (parts.size() != 3)
    return std::nullopt;
  const console_session session{parse_integer<wall_second>(parts[1]).value_or(0),
                                parts[0] == "state"};
  return equal_secrets(token, session_token(admin_token, session)) ? std::optional{session}
                                                                   : std::nullopt;
}

/// The bearer token that lets a pod download or upload one archive, and do nothing else.
[[nodiscard]] inline std::string archive_grant(std::string_view admin_token, std::string_view id) {
  return hmac_sha256_hex(admin_token, std::string{archive_query}.append(id));
}

} // namespace troupe::net
