#include "cli/commands/access.hpp"

#include "base/text.hpp"
#include "cli/commands/shared.hpp"

#include <boost/json/value_from.hpp>

namespace troupe::cli {

namespace {

constexpr std::array jwt_fields{std::pair{"jwt-issuer", "issuer"},
                                std::pair{"jwt-audience", "audience"},
                                std::pair{"jwks-url", "jwksUrl"}};

/// Empty if the flags say nothing of it.
std::string chosen_type(const arguments& args) {
  if (args.has("access")) {
    const auto type = args.choice("access", {"public", "apikey", "apiKey", "jwt", "default"});
    return type == "apikey" ? "apiKey" : type;
  }
  if (args.has("api-key"))
    return "apiKey";
  return std::ranges::any_of(jwt_fields, [&](auto one) { return args.has(one.first); }) ? "jwt"
                                                                                        : "";
}

void store_policy(const arguments& args, json::object& spec) {
  const auto type = chosen_type(args);
  if (type.empty())
    return;
  if (text_at(spec, {"access", "type"}) != type)
    spec.erase("access");
  if (type != "default")
    object_at(spec, {"access"})["type"] = type;
  if (args.has("api-key"))
    object_at(spec, {"access"})["keys"] = json::value_from(comma_separated(args, "api-key"));
  for (const auto& [flag_name, field] : jwt_fields)
    if (args.has(flag_name))
      object_at(spec, {"access"})[field] = args.text(flag_name);
}

void store_rate_limit(const arguments& args, json::object& spec) {
  if (const auto rate = args.text("rate-limit"); rate == "none") {
    spec.erase("rateLimit");
  } else if (args.has("rate-limit")) {
    const auto parts = split(rate, '/');
    const auto requests = parse_integer<std::int64_t>(parts.front());
    const auto period = (parts.back().size() == 1 ? "1" : "") + std::string{parts.back()};
    if (parts.size() != 2 || !requests || !parse_long_duration(period))
      refuse("--rate-limit takes requests per time, as in 10/s, 100/1m or 5000/d, or none");
    object_at(spec, {"rateLimit"})["requests"] = *requests;
    object_at(spec, {"rateLimit"})["per"] = period;
  }
  if ((args.has("rate-limit-by") || args.has("rate-limit-burst")) && !spec.contains("rateLimit"))
    refuse("--rate-limit-by and --rate-limit-burst need --rate-limit");
  if (args.has("rate-limit-by"))
    object_at(spec, {"rateLimit"})["by"] = args.text("rate-limit-by");
  if (args.has("rate-limit-burst"))
    object_at(spec, {"rateLimit"})["burst"] = args.number("rate-limit-burst", 1);
}

} // namespace

flags access_flags() {
  return {
      {"access", takes::text, "Who may call: public, apikey, jwt, or default for the node's rule"},
      {"api-key", takes::texts, "The name of a key that may call [any of the namespace]"},
      {"jwt-issuer", takes::text, "The identity provider, as a token's iss names it"},
      {"jwt-audience", takes::text, "What a token's aud must have"},
      {"jwks-url", takes::text, "Where the provider's keys are [where it announces them]"},
      {"rate-limit", takes::text, "Requests per time, as in 100/1m, or none"},
      {"rate-limit-by", takes::text, "What has that limit: address, key or header:NAME [address]"},
      {"rate-limit-burst", takes::number, "How many may come at once [all of them]"}};
}

void store_access(const arguments& args, json::object& spec) {
  store_policy(args, spec);
  store_rate_limit(args, spec);
}

} // namespace troupe::cli
