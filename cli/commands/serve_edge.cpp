#include "cli/commands/serve_edge.hpp"

#include "cli/commands/shared.hpp"

namespace troupe::cli {

namespace {

constexpr std::size_t min_key_bytes = 16;

std::shared_ptr<net::server_identity> read_identity(const arguments& args,
                                                    const std::string& prefix) {
  const auto certificate = prefix + "-cert";
  const auto key = prefix + "-key";
  if (args.has(certificate) != args.has(key))
    refuse("--" + certificate + " and --" + key + " go together");
  if (!args.has(key))
    return nullptr;
  return std::make_shared<net::server_identity>(args.text(certificate), args.text(key));
}

std::optional<net::auth_settings> read_auth(const arguments& args) {
  net::auth_settings auth{variable("AUTH_USERNAME"),          variable("AUTH_PASSWORD"),
                          variable("JWT_SIGNING_KEY"),        args.text("auth-path"),
                          args.length_of_time("auth-expiry"), args.text("auth-issuer")};
  if ((auth.username + auth.password + auth.signing_key).empty() && !args.has("auth-path") &&
      !args.has("auth-expiry") && !args.has("auth-issuer"))
    return std::nullopt;
  if (auth.username.empty() || auth.password.empty() || auth.signing_key.empty())
    refuse("tokens need all of the variables AUTH_USERNAME, AUTH_PASSWORD and JWT_SIGNING_KEY");
  if (auth.signing_key.size() < min_key_bytes)
    refuse("JWT_SIGNING_KEY must be at least " + std::to_string(min_key_bytes) +
           " bytes; make one with 'openssl rand -hex 32'");
  if (!auth.path.starts_with('/'))
    refuse("--auth-path must start with a slash");
  if (auth.expiry < 1s)
    refuse("--auth-expiry must be at least 1s");
  return auth;
}

} // namespace

flags edge_flags() {
  return {
      {"tls-cert", takes::text, "A PEM file with the public listener's certificate and chain"},
      {"tls-key", takes::text, "Its key"},
      {"admin-tls-cert", takes::text, "The same for the admin listener, on one machine"},
      {"admin-tls-key", takes::text, "Its key"},
      {"max-body-bytes", takes::number, "A request's body on the public listener; 0 is any", "0"},
      {"trusted-proxies", takes::text, "Addresses and ranges whose X-Forwarded-* count [none]"},
      {"auth-path", takes::text,
       "Where to log in, with AUTH_USERNAME, AUTH_PASSWORD and JWT_SIGNING_KEY set", "/auth/login"},
      {"auth-expiry", takes::text, "Time that a token lasts", "2m"},
      {"auth-issuer", takes::text, "The issuer that a token names", "fission"}};
}

void read_edge_settings(const arguments& args, node_settings& settings) {
  if (settings.cluster && (args.has("admin-tls-cert") || args.has("admin-tls-key")))
    refuse(
        "--admin-tls-cert is for one machine: a cluster's pods fetch their code over plain HTTP");
  settings.public_identity = read_identity(args, "tls");
  settings.admin_identity = read_identity(args, "admin-tls");
  settings.auth = read_auth(args);
  settings.clients.max_body_bytes = static_cast<std::uint64_t>(args.number("max-body-bytes"));
  for (const auto& range : comma_separated(args, "trusted-proxies"))
    if (!settings.clients.trusted_proxies.add(range))
      refuse("--trusted-proxies takes addresses, and ranges such as 10.0.0.0/8, not '" + range +
             "'");
}

} // namespace troupe::cli
