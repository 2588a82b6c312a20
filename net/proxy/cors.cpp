#include "net/proxy/cors.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

/// The `Access-Control-Allow-Origin` line. Empty if the origin is not allowed.
std::string allowance_for(const cors_policy& policy, std::string_view origin) {
  std::string line;
  for (const auto allowed : {origin, std::string_view{"*"}})
    if (line.empty() && !origin.empty() && std::ranges::count(policy.origins, allowed) > 0)
      append_header(line, "Access-Control-Allow-Origin", allowed);
  return line;
}

} // namespace

bool is_preflight(const message_head& request) {
  return request.method == "OPTIONS" && !request.find("Origin").empty() &&
         !request.find("Access-Control-Request-Method").empty();
}

answer preflight_answer(const cors_policy& policy, std::string_view origin) {
  const auto allowance = allowance_for(policy, origin);
  auto result = allowance.empty() ? text_answer(403, "cross-origin requests not permitted")
                                  : answer{204, {}, allowance + policy.preflight_headers};
  append_header(result.headers, "Vary", "Origin");
  return result;
}

std::string cors_headers(const cors_policy& policy, std::string_view origin) {
  const auto allowance = allowance_for(policy, origin);
  return allowance.empty() ? "" : allowance + policy.response_headers;
}

} // namespace troupe::net
