// A route's `access` and `rateLimit`.

#include "base/failure.hpp"
#include "base/url.hpp"
#include "resources/specs/readers.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::specs {

namespace {

constexpr std::int64_t max_requests = 100'000'000;
constexpr duration max_period = 24h;
constexpr duration max_refill_time = 365 * 24h;

/// A misspelt field would otherwise leave a route more open than its author meant.
void refuse_others(const field& json, std::initializer_list<std::string_view> known) {
  for (const auto& [key, value] : json.members())
    if (std::ranges::count(known, key) == 0)
      json[key].invalid("is unknown; the fields are " + join({known.begin(), known.end()}, ", "));
}

std::string read_needed_text(const field& json) {
  auto text = json.text();
  if (text.empty())
    json.invalid("is required with the type jwt");
  return text;
}

bool is_header_name(std::string_view name) {
  return !name.empty() &&
         std::ranges::all_of(name, [](char c) { return is_alphanumeric(c) || c == '-'; });
}

void read_subject(const field& json, const trigger_spec& route, rate_limit& limit) {
  constexpr std::string_view header_prefix = "header:";
  const auto by = json.text();
  if (by == "key") {
    limit.by = rate_limit::subject::key;
    if (!route.needs_credentials())
      json.invalid("can be key only if the route's access is apiKey or jwt");
  } else if (by.starts_with(header_prefix) && is_header_name(by.substr(header_prefix.size()))) {
    limit.by = rate_limit::subject::header;
    limit.header = by.substr(header_prefix.size());
  } else if (!by.empty() && by != "address") {
    json.invalid("must be address, key, or a header as in header:X-Tenant");
  }
}

} // namespace

std::shared_ptr<const access_policy> read_access(const field& json) {
  if (!json.present())
    return nullptr;
  refuse_others(json, {"type", "keys", "issuer", "audience", "jwksUrl"});
  const auto type = json["type"].one_of({"public", "apiKey", "jwt"});
  if (!json["type"].has_content())
    json["type"].invalid("is required: public, apiKey or jwt");
  access_policy policy;
  if (type == "public")
    policy.admits = access_policy::type::anyone;
  for (const auto& key : json["keys"].items())
    policy.keys.push_back(key.label());
  if (!policy.keys.empty() && type != "apiKey")
    json["keys"].invalid("needs the type apiKey");
  if (type == "jwt") {
    policy = {access_policy::type::jwt,
              {},
              read_needed_text(json["issuer"]),
              read_needed_text(json["audience"]),
              json["jwksUrl"].text()};
    const auto source = json[policy.jwks_url.empty() ? "issuer" : "jwksUrl"];
    if (source.has_content() && !is_protected_url(source.text()))
      source.invalid("must be an https URL, since the signing keys are fetched from it; http will "
                     "do for this machine, and for a name that ends in .svc");
  } else {
    for (const auto* key : {"issuer", "audience", "jwksUrl"})
      if (json[key].has_content())
        json[key].invalid("needs the type jwt");
  }
  return std::make_shared<const access_policy>(std::move(policy));
}

std::shared_ptr<const rate_limit> read_rate_limit(const field& json, const trigger_spec& route,
                                                  const object_meta& owner) {
  if (!json.present())
    return nullptr;
  refuse_others(json, {"requests", "per", "by", "burst"});
  const auto requests = json["requests"].required().number(1, max_requests).value_or(1);
  auto period = json["per"].present() ? parse_long_duration(json["per"].text()).value_or(0s) : 1s;
  if (period < 1s || period > max_period) {
    json["per"].invalid("must be a time from 1s to 24h, such as 1m");
    period = 1s;
  }
  rate_limit limit;
  limit.interval = period / requests;
  limit.burst = json["burst"].number(1, max_requests).value_or(requests);
  if (limit.burst > max_refill_time / limit.interval)
    json["burst"].invalid("must be at most a year's worth of requests");
  read_subject(json["by"], route, limit);
  limit.id = std::hash<std::string>{}(fmt::format("{} {}", owner.uid, json.json()));
  return std::make_shared<const rate_limit>(std::move(limit));
}

} // namespace troupe::specs
