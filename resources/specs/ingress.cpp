#include "resources/specs/readers.hpp"

namespace troupe::specs {

namespace {

constexpr std::size_t max_annotation_bytes = 262'144;

/// An Ingress cannot name a port, and `*` is Fission's way to name no host.
std::string read_host(const field& json) {
  const auto text = json.text();
  auto host = text == "*" ? "" : text.substr(0, text.find(':'));
  if (!host.empty() && !is_dns_subdomain(host.starts_with("*.") ? host.substr(2) : host))
    json.invalid("must be a lower-case host name, which may start with '*.'");
  return host;
}

/// Takes what is set, in either `ingressconfig` or `routeConfig`.
void override_with(const field& config, const field& host, ingress_rule& rule) {
  if (host.has_content())
    rule.host = read_host(host);
  if (config["path"].has_content()) {
    rule.path = config["path"].text();
    if (!rule.path.starts_with('/'))
      config["path"].invalid("must start with a slash");
  }
  rule.tls_secret = config["tls"].text();
  if (!rule.tls_secret.empty() && !is_dns_subdomain(rule.tls_secret))
    config["tls"].invalid("must be the name of a Secret");
  rule.annotations = read_tags(config["annotations"]);
  if (config["annotations"].json().size() > max_annotation_bytes)
    config["annotations"].invalid("may hold at most 256 KiB");
}

/// No ingress controller knows our templates, so the Ingress covers all below a template's literal
/// start, and the router decides. The controller interprets any path other than the trigger's.
void choose_path_type(const std::string& own_path, bool is_prefix, ingress_rule& rule) {
  const auto is_own = rule.path == own_path;
  if (const auto variable = rule.path.find('{');
      variable != std::string::npos && (is_own || rule.path[variable - 1] == '/')) {
    rule.path.resize(std::max<std::size_t>(rule.path.rfind('/', variable), 1));
    rule.path_type = "Prefix";
    rule.is_wider_than_route = true;
  } else if (is_own) {
    rule.path_type = is_prefix ? "Prefix" : "Exact";
  } else {
    rule.path_type = "ImplementationSpecific";
  }
}

} // namespace

std::shared_ptr<const ingress_rule> read_ingress(const field& spec, capabilities can) {
  const auto route = spec["routeConfig"];
  const auto provider = route["provider"].one_of({"ingress", "gateway"});
  if (provider == "gateway") {
    route["provider"].ignored_if_set("Gateway API routes are not supported; use ingress");
    return nullptr;
  }
  if (provider.empty() && !spec["createingress"].flag()) {
    route.ignored_if_set("takes effect only with a provider");
    return nullptr;
  }
  if (!can.hold_foreign_objects) {
    (provider.empty() ? spec["createingress"] : route)
        .ignored_if_set("Ingress objects are not supported on one machine");
    return nullptr;
  }

  const auto is_prefix = spec["prefix"].has_content();
  const auto own_path = spec[is_prefix ? "prefix" : "relativeurl"].text();
  ingress_rule rule{read_host(spec["host"]), own_path, {}, {}, {}};
  if (route.has_content()) {
    const auto hosts = route["hostnames"].items();
    if (hosts.size() > 1)
      hosts[1].ignored_if_set("has no effect: an Ingress gets only the first host name");
    override_with(route, hosts.empty() ? spec["host"] : hosts.front(), rule);
  } else {
    override_with(spec["ingressconfig"], spec["ingressconfig"]["host"], rule);
  }
  if (!rule.path.starts_with('/'))
    return nullptr;
  choose_path_type(own_path, is_prefix, rule);
  return std::make_shared<const ingress_rule>(std::move(rule));
}

} // namespace troupe::specs

bool troupe::ingress_rule::covers_host(std::string_view authority) const {
  auto name = authority.substr(0, authority.find(':'));
  if (name.ends_with('.'))
    name.remove_suffix(1);
  if (host.starts_with("*."))
    return equal_ignoring_case(name.substr(std::min(name.find('.'), name.size())), host.substr(1));
  return host.empty() || equal_ignoring_case(name, host);
}
