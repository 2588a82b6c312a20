#include "net/auth/jwt.hpp"

#include "base/digest.hpp"

#include <jwt/jwt.hpp>

namespace troupe::net {

namespace {

/// The clock of whoever made the token may be ahead of ours.
constexpr double clock_leeway_seconds = 5;

/// cpp-jwt 1.4 stops comparing a signature at its first wrong byte, which timing would reveal.
bool is_signed_with(const std::string& key, std::string_view token) {
  const auto dot = token.rfind('.');
  const auto [hash, problem] =
      jwt::HMACSign<jwt::algo::HS256>::sign(key, std::string{token.substr(0, dot)});
  auto signature = jwt::base64_encode(hash.data(), hash.size());
  signature.resize(jwt::base64_uri_encode(signature.data(), signature.size()));
  return !problem && equal_secrets(signature, token.substr(dot + 1));
}

} // namespace

std::string make_jwt(const std::string& key, const std::string& issuer, wall_time now,
                     duration lifetime) {
  jwt::jwt_object token{jwt::params::algorithm("HS256"), jwt::params::secret(key)};
  token.add_claim("iss", issuer)
      .add_claim("nbf", now.time_since_epoch() / 1s)
      .add_claim("exp", (now + lifetime).time_since_epoch() / 1s);
  return token.signature();
}

bool is_current(const json::value& claims, wall_time now) {
  const auto seconds = std::chrono::duration<double>{now.time_since_epoch()}.count();
  return seconds < real_at(claims, {"exp"}) &&
         seconds + clock_leeway_seconds >= real_at(claims, {"nbf"});
}

outcome<json::value> read_jwt(const std::string& key, std::string_view token) {
  static const failure malformed{errc::forbidden, "malformed token"};
  static const failure forged{errc::forbidden, "signature is invalid"};
  if (std::ranges::count(token, '.') != 2)
    return malformed;
  // The signature comes first, so that no parser sees untrusted input.
  if (!is_signed_with(key, token))
    return forged;
  try {
    const auto read = jwt::decode({token.data(), token.size()}, jwt::params::algorithms({"HS256"}),
                                  jwt::params::verify(false));
    if (read.header().algo() != jwt::algorithm::HS256)
      return forged;
    return parse_json(read.payload().create_json_obj().dump());
  } catch (const std::exception&) {
    return malformed;
  }
}

} // namespace troupe::net
