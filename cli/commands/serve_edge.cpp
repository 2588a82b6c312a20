#include "cli/commands/serve_edge.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/shared.hpp"

namespace troupe::cli {

namespace {

constexpr std::size_t min_key_bytes = 16;

constexpr const char* lets_encrypt = "https://acme-v02.api.letsencrypt.org/directory";

/// Null if it would never have a certificate.
std::shared_ptr<net::server_identity> read_identity(const arguments& args,
                                                    const std::string& prefix, bool is_public) {
  const auto chains = args.texts(prefix + "-cert");
  const auto keys = args.texts(prefix + "-key");
  if (chains.size() != keys.size())
    refuse("--" + prefix + "-cert and --" + prefix + "-key go together");
  if (chains.empty() && !(is_public && args.has("acme-email")))
    return nullptr;
  auto identity = std::make_shared<net::server_identity>(is_public);
  for (std::size_t i = 0; i < chains.size(); ++i)
    identity->add({chains[i], keys[i]});
  return identity;
}

void read_acme(const arguments& args, node::node_settings& settings) {
  if (!args.has("acme-email")) {
    if (args.has("acme-server"))
      refuse("--acme-server needs --acme-email");
    return;
  }
  if (settings.cluster)
    refuse("--acme-email is for one machine; on a cluster, cert-manager gets the certificate of a "
           "route's Ingress, as docs/edge.md shows");
  if (args.text("acme-email").find('@') == std::string::npos)
    refuse("--acme-email must be an address at which the authority can reach you");
  if (!server_url{args.text("acme-server")}.is_tls)
    refuse("--acme-server must be an https URL");
  settings.acme = {args.text("acme-email"), args.text("acme-server")};
  // An authority checks a host at port 80, and browsers come to 443.
  if (!args.has("listen"))
    settings.listen = ":443";
  if (!args.has("http-listen"))
    settings.http_listen = ":80";
}

std::string read_signing_key() {
  auto key = variable("JWT_SIGNING_KEY");
  if (!key.empty() && key.size() < min_key_bytes)
    refuse("JWT_SIGNING_KEY must be at least " + std::to_string(min_key_bytes) +
           " bytes; make one with 'openssl rand -hex 32'");
  return key;
}

std::optional<net::auth_settings> read_auth(const arguments& args) {
  net::auth_settings auth{
      variable("AUTH_USERNAME"), variable("AUTH_PASSWORD"),          read_signing_key(),
      args.text("auth-path"),    args.length_of_time("auth-expiry"), args.text("auth-issuer")};
  // The key may be there for the MCP server alone.
  if ((auth.username + auth.password).empty() &&
      (auth.signing_key.empty() || args.has("mcp-listen")) && !args.has("auth-path") &&
      !args.has("auth-expiry") && !args.has("auth-issuer"))
    return std::nullopt;
  if (auth.username.empty() || auth.password.empty() || auth.signing_key.empty())
    refuse("tokens need all of the variables AUTH_USERNAME, AUTH_PASSWORD and JWT_SIGNING_KEY");
  if (!auth.path.starts_with('/'))
    refuse("--auth-path must start with a slash");
  if (auth.expiry < 1s)
    refuse("--auth-expiry must be at least 1s");
  return auth;
}

} // namespace

flags edge_flags() {
  return {
      {"tls-cert", takes::texts, "A PEM file with a certificate and chain for the public listener"},
      {"tls-key", takes::texts, "Its key"},
      {"acme-email", takes::text,
       "Get a certificate for each route's host, and accept the authority's terms"},
      {"acme-server", takes::text, "The authority's ACME directory", lets_encrypt},
      {"http-listen", takes::text, "An address that redirects to HTTPS [:80 with --acme-email]"},
      {"mcp-listen", takes::text, "The address of the MCP server [none]"},
      {"admin-tls-cert", takes::text, "The same for the admin listener, on one machine"},
      {"admin-tls-key", takes::text, "Its key"},
      {"max-body-bytes", takes::number, "A request's body on the public listener; 0 is any", "0"},
      {"trusted-proxies", takes::text, "Addresses and ranges whose X-Forwarded-* count [none]"},
      {"auth-path", takes::text,
       "Where to log in, with AUTH_USERNAME, AUTH_PASSWORD and JWT_SIGNING_KEY set", "/auth/login"},
      {"auth-expiry", takes::text, "Time that a token lasts", "2m"},
      {"auth-issuer", takes::text, "The issuer that a token names", "fission"}};
}

void read_edge_settings(const arguments& args, node::node_settings& settings) {
  if (settings.cluster && (args.has("admin-tls-cert") || args.has("admin-tls-key")))
    refuse(
        "--admin-tls-cert is for one machine: a cluster's pods fetch their code over plain HTTP");
  settings.http_listen = args.text("http-listen");
  read_acme(args, settings);
  settings.public_identity = read_identity(args, "tls", true);
  settings.admin_identity = read_identity(args, "admin-tls", false);
  if (!settings.http_listen.empty() && !settings.public_identity)
    refuse("--http-listen redirects to HTTPS, so it needs --tls-cert or --acme-email");
  settings.mcp_listen = args.text("mcp-listen");
  settings.mcp = {read_signing_key(), is_any_of(variable("MCP_ALLOW_INSECURE"), {"true"})};
  // As in Fission, a key wins.
  settings.mcp.admits_anyone &= settings.mcp.signing_key.empty();
  settings.auth = read_auth(args);
  settings.clients.max_body_bytes = static_cast<std::uint64_t>(args.number("max-body-bytes"));
  for (const auto& range : comma_separated(args, "trusted-proxies"))
    if (!settings.clients.trusted_proxies.add(range))
      refuse("--trusted-proxies takes addresses, and ranges such as 10.0.0.0/8, not '" + range +
             "'");
}

} // namespace troupe::cli
