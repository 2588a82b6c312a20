#pragma once

#include "dispatch/route_table.hpp"
#include "net/auth/api_caller.hpp"
#include "net/proxy/answers.hpp"
#include "net/proxy/forwarding.hpp"

namespace troupe::net {

/// For the MCP listener: a refusal, or the client with the namespaces whose tools it may use.
[[nodiscard]] std::variant<answer, api_caller> admit_to_mcp(const message_head& request,
                                                            const request_target& target,
                                                            const mcp_settings& settings,
                                                            const dispatch::route_table& keys);

} // namespace troupe::net
