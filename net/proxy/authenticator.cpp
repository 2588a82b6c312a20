#include "net/proxy/authenticator.hpp"

#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/text.hpp"
#include "net/auth/jwt.hpp"
#include "net/http/parser.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

constexpr unsigned max_failed_logins = 10;
constexpr auto failure_window = 1min;
/// Further addresses share one count.
constexpr std::size_t max_counted_addresses = 10'000;

} // namespace

answer authenticator::log_in(std::string_view body, std::string_view client, wall_time now) {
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
    return unauthorized_answer("invalid username or password");
  const auto token = make_jwt(settings_.signing_key, settings_.issuer, now, settings_.expiry);
  auto granted = json_answer(
      201, json::serialize(json::object{{"accesstoken", token}, {"tokentype", "Bearer"}}));
  append_header(granted.headers, "Cache-Control", "no-store");
  return granted;
}

std::optional<answer> authenticator::refusal_of(std::string_view authorization,
                                                wall_time now) const {
  const auto token = read_jwt(settings_.signing_key, bearer_token(authorization));
  if (const auto* why = std::get_if<failure>(&token))
    return unauthorized_answer(why->message);
  const auto& claims = std::get<json::value>(token);
  if (!is_current(claims, now))
    return unauthorized_answer("token is either expired or not active yet");
  // Tools share the key, and a token for one namespace's must not open every namespace's routes.
  if (!value_at(claims, {tool_namespaces_claim}).is_null())
    return unauthorized_answer("this token is for MCP tools: log in to get one for routes");
  return std::nullopt;
}

authenticator::attempts& authenticator::attempts_of(std::string_view client, wall_time now) {
  // Another thread's `now` may be a little ahead of ours, and the clock may have been set back.
  const auto is_over = [&](wall_time since) { return abs(now - since) >= failure_window; };
  if (is_over(swept_at_)) {
    swept_at_ = now;
    std::erase_if(attempts_, [&](const auto& one) { return is_over(one.second.since); });
  }
  auto address = ip_address::parse(client).value_or(ip_address{}).subscriber();
  if (attempts_.size() >= max_counted_addresses && !attempts_.contains(address))
    address = {};
  auto& record = attempts_[address];
  if (record.failed == 0 || is_over(record.since))
    record = {now};
  return record;
}

} // namespace troupe::net
