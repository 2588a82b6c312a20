#pragma once

#include "dispatch/route_table.hpp"
#include "net/auth/api_caller.hpp"
#include "net/proxy/answers.hpp"
#include "net/proxy/forwarding.hpp"

// Who may do what on the admin listener. All of it goes by the `Authorization` header, which a
// browser never adds by itself, so another origin's page has nothing to act with.
namespace troupe::net {

inline constexpr std::string_view call_prefix = "/admin/call/";
inline constexpr std::string_view load_prefix = "/admin/load/";
inline constexpr std::string_view internal_prefix = "/fission-function/";

/// A refusal, or who is asking. The API checks what an API token may do. Without `tokens`, the
/// table that has them, none is taken.
[[nodiscard]] std::variant<answer, api_caller> admit_to_admin(const message_head& request,
                                                              const request_target& target,
                                                              std::string_view admin_token,
                                                              const dispatch::route_table* tokens);

} // namespace troupe::net
