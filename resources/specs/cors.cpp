#include "resources/specs/readers.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace troupe::specs {

namespace {

void add_line(std::string& lines, std::string_view name, const std::string& value) {
  if (!value.empty())
    lines.append("Access-Control-").append(name).append(": ").append(value).append("\r\n");
}

std::string read_header_names(const field& list) {
  static const RE2 token{R"([\w!#$%&'*+.^`|~-]+)"};
  for (const auto& name : list.items())
    if (!RE2::FullMatch(name.text(), token))
      name.invalid("must be one header's name");
  return join(list.texts(), ", ");
}

std::string read_methods(const field& list, method_set fallback) {
  method_set chosen = 0;
  for (const auto& method : list.items())
    chosen |= read_method(method);
  std::vector<std::string> names;
  for (const auto name : http_methods)
    if (((chosen != 0 ? chosen : fallback) & method_bit(name)) != 0)
      names.emplace_back(name);
  return join(names, ", ");
}

} // namespace

std::shared_ptr<const cors_policy> read_cors(const field& config, method_set methods) {
  static const RE2 origin_form{
      R"(\*|[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d{1,5})?)"};
  if (!config.present())
    return nullptr;
  cors_policy policy;
  for (const auto& origin : config["allowOrigins"].items())
    if (!RE2::FullMatch(policy.origins.emplace_back(origin.text()), origin_form))
      origin.invalid("must be '*', or an origin such as https://shop.example: in lower case, with "
                     "no path or last slash");
  if (config["allowCredentials"].flag()) {
    if (std::ranges::count(policy.origins, "*") > 0)
      config["allowCredentials"].invalid("cannot go with the origin '*'; list the origins");
    add_line(policy.response_headers, "Allow-Credentials", "true");
  }
  policy.preflight_headers = policy.response_headers;
  add_line(policy.response_headers, "Expose-Headers", read_header_names(config["exposeHeaders"]));
  add_line(policy.preflight_headers, "Allow-Methods",
           read_methods(config["allowMethods"], methods));
  add_line(policy.preflight_headers, "Allow-Headers", read_header_names(config["allowHeaders"]));
  if (const auto text = config["maxAge"].text(); !text.empty()) {
    const auto age = parse_duration(text).value_or(-1s);
    if (age < 0s)
      config["maxAge"].invalid("must be a duration such as 10m");
    add_line(policy.preflight_headers, "Max-Age", std::to_string(age / 1s));
  }
  return std::make_shared<const cors_policy>(std::move(policy));
}

} // namespace troupe::specs
