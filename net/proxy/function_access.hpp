#pragma once

#include "dispatch/route_table.hpp"
#include "net/http/head.hpp"
#include "net/proxy/answers.hpp"

namespace troupe::net {

/// The function whose token a request to the function listener has, or a refusal.
[[nodiscard]] std::variant<answer, object_key> admit_function(const message_head& request,
                                                              std::string_view key,
                                                              const dispatch::route_table& table);

} // namespace troupe::net
