#include "net/auth/key_servers.hpp"

#include "base/url.hpp"
#include "net/blocking/download.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::net {

namespace {

constexpr duration fetch_limit = 5s;
constexpr std::size_t max_document_bytes = 1U << 20U;

const std::string& source_of(const access_policy& policy) {
  return policy.jwks_url.empty() ? policy.issuer : policy.jwks_url;
}

/// Follows no redirect, which might lead to plain HTTP.
std::string download(const std::string& url, const wait_limit& limit) {
  auto response = request_url(url, {}, limit);
  if (const auto status = response.head().status; status != 200)
    throw error{errc::unavailable, fmt::format("{} answered {}", shown_url(url), status)};
  return response.read_body(max_document_bytes);
}

/// By OpenID Connect Discovery.
std::string announced_url(std::string_view issuer, const wait_limit& limit) {
  issuer.remove_suffix(issuer.ends_with('/') ? 1 : 0);
  const auto document = download(fmt::format("{}/.well-known/openid-configuration", issuer), limit);
  auto url = text_at(json_or_null(document), {"jwks_uri"});
  if (!is_protected_url(url))
    throw error{errc::unavailable, "it announces no https jwks_uri; give the route a jwksUrl"};
  return url;
}

} // namespace

std::shared_ptr<const key_set> key_servers::current(const access_policy& policy, time_point now) {
  const std::scoped_lock lock{mutex_};
  auto& known = provider_of(policy, now);
  if (known.keys && now >= known.fetched_at + expire_after)
    known.keys.reset();
  if (known.keys && now >= known.fetched_at + refresh_after)
    begin_fetch(known, policy, now);
  return known.keys;
}

key_servers::fetch key_servers::renew(const access_policy& policy, time_point asked_at,
                                      time_point now) {
  const std::scoped_lock lock{mutex_};
  auto& known = provider_of(policy, now);
  if (known.last_began >= asked_at)
    return known.trouble.empty() ? fetch::succeeded : fetch::failed;
  begin_fetch(known, policy, now);
  return fetch::under_way;
}

key_servers::provider& key_servers::provider_of(const access_policy& policy, time_point now) {
  auto& providers = policy.jwks_url.empty() ? by_issuer_ : by_jwks_url_;
  if (const auto found = providers.find(source_of(policy)); found != providers.end())
    return found->second;
  std::erase_if(providers, [&](const auto& one) {
    return !one.second.is_fetching && now >= one.second.last_began + expire_after;
  });
  return providers[source_of(policy)];
}

void key_servers::begin_fetch(provider& known, const access_policy& policy, time_point now) {
  if (known.is_fetching || now < known.last_began + min_fetch_interval)
    return;
  fetches_.run([this, &known, policy, now] {
    auto result = attempt([&] {
      const wait_limit limit{now + fetch_limit, stop_};
      const auto url =
          policy.jwks_url.empty() ? announced_url(policy.issuer, limit) : policy.jwks_url;
      return std::make_shared<const key_set>(download(url, limit));
    });
    const std::scoped_lock lock{mutex_};
    known.is_fetching = false;
    known.last_began = now;
    if (const auto* why = std::get_if<failure>(&result)) {
      if (std::exchange(known.trouble, why->message).empty())
        spdlog::warn("cannot get the signing keys of {}: {}", shown_url(source_of(policy)),
                     why->message);
    } else {
      known.keys = value_of(std::move(result));
      known.fetched_at = now;
      known.trouble.clear();
    }
  });
  known.is_fetching = true;
}

} // namespace troupe::net
