#include "net/proxy/route_guard.hpp"

#include "base/text.hpp"
#include "net/auth/jwt.hpp"
#include "net/http/parser.hpp"
#include "net/proxy/forwarding.hpp"
#include "resources/credentials.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

/// Of the texts in the caches. What is kept beside each takes a few times as much.
constexpr std::size_t max_cached_bytes = 1U << 20U;

identity identity_of(std::string_view type, std::string subject) {
  identity who{std::move(subject), {}};
  append_header(who.headers, "X-Troupe-Auth-Type", type);
  append_header(who.headers, "X-Troupe-Auth-Subject", who.subject);
  return who;
}

answer unavailable(std::string_view why) {
  return text_answer(503, std::string{"503 Service Unavailable: "}.append(why));
}

bool is_text(const json::value& value, std::string_view expected) {
  return value.is_string() && value.get_string() == expected;
}

} // namespace

route_guard::verdict route_guard::identify(const dispatch::route& route,
                                           const message_head& request,
                                           const dispatch::route_table& table, time_point began,
                                           time_point now) {
  if (route.is_locked)
    return unavailable("the route is invalid or lacks its function; see 'troupe route list'");
  const auto& policy = *route.trigger->spec.access;
  if (policy.admits == access_policy::type::api_key)
    return check_key(*route.trigger, request, table);
  return check_token(policy, bearer_token(request.find("Authorization")), began, now);
}

template <class T>
T& route_guard::remember(cache<T>& known, std::string_view text) {
  cached_bytes_ += text.size();
  if (cached_bytes_ > max_cached_bytes) {
    known_keys_.clear();
    known_tokens_.clear();
    cached_bytes_ = text.size();
  }
  return known[std::string{text}];
}

route_guard::verdict route_guard::check_key(const http_trigger& trigger,
                                            const message_head& request,
                                            const dispatch::route_table& table) {
  auto text = request.find(api_key_header);
  if (text.empty())
    text = bearer_token(request.find("Authorization"));
  if (text.empty())
    return unauthorized_answer("send an API key, as X-API-Key or as a bearer token");
  // The table is asked each time, so a key is refused from the moment that it is revoked.
  const auto cached = known_keys_.find(text);
  auto* known = cached != known_keys_.end() ? &cached->second : nullptr;
  const auto* key = known != nullptr ? table.find_credential(known->locator)
                                     : table.find_credential(locator_of(text));
  if (key == nullptr || key->key.ns != trigger.meta.key.ns || key->is_token())
    return unauthorized_answer("the API key is unknown, or has been revoked");
  if (key->expires != wall_time::max() && key->expires <= wall_now())
    return unauthorized_answer("the API key has expired");
  if (const auto& names = trigger.spec.access->keys;
      !names.empty() && std::ranges::count(names, key->key.name) == 0)
    return text_answer(403, "forbidden: this API key is not among the route's");
  if (known == nullptr || known->who.subject != key->key.name) {
    known = &remember(known_keys_, text);
    *known = {key->locator(), identity_of("apiKey", key->key.name)};
  }
  return &known->who;
}

route_guard::verdict route_guard::check_token(const access_policy& policy, std::string_view text,
                                              time_point began, time_point now) {
  if (text.empty())
    return unauthorized_answer("send a JWT as a bearer token");
  auto keys = keys_.current(policy, now);
  if (const auto known = known_tokens_.find(text);
      known != known_tokens_.end() && known->second.verified_by == keys)
    return check_claims(policy, known->second);

  const auto parsed = signed_token::parse(text);
  if (const auto* why = std::get_if<failure>(&parsed))
    return unauthorized_answer(why->message);
  const auto& token = std::get<signed_token>(parsed);
  auto is_genuine = keys && keys->verifies(token);
  // The provider may have a new key, also under no id.
  if (!is_genuine && (!keys || token.key_id.empty() || !keys->has_key_for(token))) {
    const auto fetch = keys_.renew(policy, began, now);
    if (fetch == key_servers::fetch::under_way)
      return awaits_keys{};
    if (fetch == key_servers::fetch::failed)
      return unavailable("the identity provider's keys cannot be fetched");
    keys = keys_.current(policy, now);
    is_genuine = keys && keys->verifies(token);
  }
  if (!is_genuine)
    return unauthorized_answer("the token is not signed with a key of the identity provider");

  auto claims = token.claims();
  auto subject = text_at(claims, {"sub"});
  if (std::ranges::any_of(subject, is_control) || trim(subject) != subject)
    return unauthorized_answer("the token's sub does not fit in a header");
  auto& known = remember(known_tokens_, text);
  known = {std::move(keys), std::move(claims), identity_of("jwt", std::move(subject))};
  append_header(known.who.headers, "X-Troupe-Auth-Claims", token.payload);
  return check_claims(policy, known);
}

route_guard::verdict route_guard::check_claims(const access_policy& policy,
                                               const known_token& token) {
  const auto is_ours = [&](const json::value& one) { return is_text(one, policy.audience); };
  if (!is_current(token.claims, wall_now()))
    return unauthorized_answer("the token has expired, is not valid yet, or has no exp");
  if (!is_text(value_at(token.claims, {"iss"}), policy.issuer))
    return unauthorized_answer("the token is from another issuer");
  if (!is_ours(value_at(token.claims, {"aud"})) &&
      std::ranges::none_of(items_at(token.claims, {"aud"}), is_ours))
    return unauthorized_answer("the token is for another audience");
  return &token.who;
}

std::optional<answer> route_guard::refusal_by(const rate_limit& limit, const message_head& request,
                                              std::string_view address, const identity* who,
                                              time_point now) {
  std::string_view subject;
  if (limit.by == rate_limit::subject::header)
    subject = request.find(limit.header);
  else if (limit.by == rate_limit::subject::key && who != nullptr)
    subject = who->subject;
  // No header can hold these bytes, so none can use up an address's allowance.
  ip_address subscriber;
  if (subject.empty()) {
    subscriber = ip_address::parse(address).value_or(ip_address{}).subscriber();
    subject = {reinterpret_cast<const char*>(subscriber.bytes.data()), subscriber.bytes.size()};
  }
  const auto wait = limiter_.admit(limit, subject, now);
  if (wait == 0ns)
    return std::nullopt;
  auto refusal = text_answer(429, "429 Too Many Requests: the route's rate limit is used up");
  append_header(refusal.headers, "Retry-After",
                std::to_string(std::chrono::ceil<std::chrono::seconds>(wait).count()));
  return refusal;
}

} // namespace troupe::net
