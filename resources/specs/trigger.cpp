#include "base/failure.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>

namespace troupe::specs {

namespace {

path_template read_path(const field& json, bool is_prefix) {
  const auto text = json.text();
  const auto segments = split(text, '/');
  if (std::find(segments.begin(), segments.end(), "..") != segments.end())
    json.invalid("must not hold a '..' segment");
  for (const auto* reserved : {"/router-healthz", "/readyz", "/_version", "/auth/login"})
    if (text == reserved)
      json.invalid(text + " is reserved for the router");
  if (text.starts_with("/fission-function/"))
    json.invalid("/fission-function/ is reserved for the router");
  try {
    return {text, is_prefix};
  } catch (const error& refusal) {
    json.invalid(refusal.what());
    return {};
  }
}

std::string read_host(const field& json) {
  auto host = json.text();
  const auto colon = host.find(':');
  const auto port_fits = colon == std::string::npos ||
                         parse_integer<std::uint16_t>(host.substr(colon + 1)).has_value();
  if (!host.empty() && !(is_dns_subdomain(host.substr(0, colon)) && port_fits))
    json.invalid("must be a lower-case host name, with or without a port");
  return host;
}

} // namespace

method_set read_method(const field& json) {
  const auto bit = method_bit(json.text());
  if (bit == 0)
    json.invalid("must be one of " + join({http_methods.begin(), http_methods.end()}, ", "));
  return bit;
}

std::vector<weighted_function> read_functions(const field& reference) {
  if (reference["type"].required().one_of({"name", "function-weights"}) != "function-weights") {
    const auto name = reference["name"].required().label();
    return {{qualified(name, read_qualifier(reference, name)), 1}};
  }
  for (const auto* key : {"alias", "version"})
    if (reference[key].has_content())
      reference[key].invalid("needs the type name; write a weight's key as FUNCTION:ALIAS");

  std::vector<weighted_function> functions;
  for (const auto& [name, weight] : reference["functionweights"].members()) {
    if (const auto [function, qualifier] = split_qualified(name);
        !is_dns_label(function) || (function != name && !is_dns_subdomain(qualifier)))
      weight.invalid(std::string{"a function's name "}.append(label_rule));
    functions.push_back({name, static_cast<std::uint32_t>(weight.number().value_or(0))});
  }
  if (std::all_of(functions.begin(), functions.end(), [](auto& one) { return one.weight == 0; }))
    reference["functionweights"].invalid("must give some function a weight above 0");
  return functions;
}

trigger_spec read_trigger(const spec_input& from) {
  const auto spec = from.object["spec"];
  trigger_spec result;
  if (spec["relativeurl"].has_content())
    result.path = read_path(spec["relativeurl"], false);
  if (spec["prefix"].has_content())
    result.path = read_path(spec["prefix"], true);
  else if (!spec["relativeurl"].has_content())
    spec["relativeurl"].invalid("is required unless there is a prefix");
  result.keep_prefix = spec["keepPrefix"].flag();

  for (const auto& method : spec["methods"].items())
    result.methods |= read_method(method);
  if (spec["method"].has_content())
    result.methods |= read_method(spec["method"]);
  result.host = read_host(spec["host"]);
  result.functions = read_functions(spec["functionref"].required());

  result.cors = read_cors(spec["corsConfig"], result.methods);
  result.access = read_access(spec["access"]);
  result.limit = read_rate_limit(spec["rateLimit"], result, from.meta);
  if (const auto mode = spec["invocationMode"].one_of({"async", "sync"}); !mode.empty())
    result.mode = mode == "async" ? invocation_mode::async : invocation_mode::sync;
  result.ingress = read_ingress(spec, from.can);
  return result;
}

} // namespace troupe::specs
