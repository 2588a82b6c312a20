#include "net/proxy/gatekeeper.hpp"

#include "messages/digest.hpp"
#include "messages/json.hpp"
#include "messages/text.hpp"
#include "net/http/parser.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

constexpr unsigned max_failed_logins = 10;
constexpr auto failure_window = 1min;
/// Further addresses share one count.
constexpr std::size_t max_counted_addresses = 10'000;
constexpr unsigned v6_subscriber_bits = 64;
/// Another node's clock may be ahead of ours.
constexpr double clock_leeway_seconds = 5;

std::string to_base64url(std::string_view bytes) {
  auto text = base64_encode(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

json::value part_of_token(std::string_view part) {
  std::string text{part};
  std::ranges::replace(text, '-', '+');
  std::ranges::replace(text, '_', '/');
  text.append((4 - text.size() % 4) % 4, '=');
  return json_or_null(base64_decode(text).value_or(""));
}

double seconds_at(const json::value& claims, std::string_view name) {
  const auto& value = value_at(claims, {name});
  return value.is_number() ? value.to_number<double>() : 0;
}

answer unauthorized(const std::string& why) {
  auto refusal = text_answer(401, "unauthorized: " + why);
  append_header(refusal.headers, "WWW-Authenticate", "Bearer");
  return refusal;
}

} // namespace

answer gatekeeper::log_in(std::string_view body, std::string_view client, wall_time now) {
  const auto given = json_or_null(body);
  if (!value_at(given, {"username"}).is_string() || !value_at(given, {"password"}).is_string())
    return text_answer(400, R"(400 Bad Request: send JSON with "username" and "password")");
  const auto digest_of = [](std::string_view name, std::string_view password) {
    return sha256{}.add_parts({name, password}).hex();
  };
  const auto is_right =
      equal_secrets(digest_of(text_at(given, {"username"}), text_at(given, {"password"})),
                    digest_of(settings_.username, settings_.password));
  {
    const std::scoped_lock lock{mutex_};
    auto& record = attempts_of(client, now);
    if (record.failed >= max_failed_logins) {
      auto refusal = text_answer(429, "too many failed logins; try again later");
      append_header(refusal.headers, "Retry-After",
                    std::to_string((record.since + failure_window - now) / 1s + 1));
      return refusal;
    }
    record.failed += is_right ? 0 : 1;
  }
  if (!is_right)
    return unauthorized("invalid username or password");
  const json::object claims{{"exp", (now + settings_.expiry).time_since_epoch() / 1s},
                            {"iss", settings_.issuer},
                            {"nbf", now.time_since_epoch() / 1s}};
  const auto signed_part =
      to_base64url(R"({"alg":"HS256","typ":"JWT"})") + '.' + to_base64url(json::serialize(claims));
  auto granted = json_answer(
      201,
      json::serialize(json::object{{"accesstoken", signed_part + '.' + signature_of(signed_part)},
                                   {"tokentype", "Bearer"}}));
  append_header(granted.headers, "Cache-Control", "no-store");
  return granted;
}

std::optional<answer> gatekeeper::refusal_of(std::string_view authorization, wall_time now) const {
  const auto token = bearer_token(authorization);
  const auto parts = split(token, '.');
  const auto header = parts.size() == 3 ? part_of_token(parts[0]) : json::value{};
  if (!header.is_object())
    return unauthorized("malformed token");
  if (!equal_secrets(parts[2], signature_of(token.substr(0, token.rfind('.')))) ||
      text_at(header, {"alg"}) != "HS256")
    return unauthorized("signature is invalid");
  const auto claims = part_of_token(parts[1]);
  const auto seconds = std::chrono::duration<double>{now.time_since_epoch()}.count();
  if (seconds >= seconds_at(claims, "exp") ||
      seconds + clock_leeway_seconds < seconds_at(claims, "nbf"))
    return unauthorized("token is either expired or not active yet");
  return std::nullopt;
}

gatekeeper::attempts& gatekeeper::attempts_of(std::string_view client, wall_time now) {
  // Another thread's `now` may be a little ahead of ours, and the clock may have been set back.
  const auto is_over = [&](wall_time since) { return abs(now - since) >= failure_window; };
  if (is_over(swept_at_)) {
    swept_at_ = now;
    std::erase_if(attempts_, [&](const auto& one) { return is_over(one.second.since); });
  }
  auto address = ip_address::parse(client).value_or(ip_address{});
  if (!address.is_v4())
    address = address.network(v6_subscriber_bits);
  if (attempts_.size() >= max_counted_addresses && !attempts_.contains(address))
    address = {};
  auto& record = attempts_[address];
  if (record.failed == 0 || is_over(record.since))
    record = {now};
  return record;
}

std::string gatekeeper::signature_of(std::string_view signed_part) const {
  return to_base64url(hmac_sha256(settings_.signing_key, signed_part));
}

} // namespace troupe::net
