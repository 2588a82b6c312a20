#pragma once

#include "net/http/parser.hpp"
#include "net/proxy/answers.hpp"
#include "resources/resources.hpp"

namespace troupe::net {

[[nodiscard]] bool is_preflight(const message_head& request);

/// An empty policy refuses.
[[nodiscard]] answer preflight_answer(const cors_policy& policy, std::string_view origin);

/// The lines that take the place of the function's `Access-Control-*`.
[[nodiscard]] std::string cors_headers(const cors_policy& policy, std::string_view origin);

} // namespace troupe::net
