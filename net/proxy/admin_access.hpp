#pragma once

#include "net/proxy/answers.hpp"
#include "net/proxy/forwarding.hpp"

// Who may do what on the admin listener. All of it goes by the `Authorization` header, which a
// browser never adds by itself, so another origin's page has nothing to act with.
namespace troupe::net {

inline constexpr std::string_view internal_prefix = "/fission-function/";

/// Nothing if the request may go on.
[[nodiscard]] std::optional<answer> refusal_of_admin_request(const message_head& request,
                                                             const request_target& target,
                                                             std::string_view admin_token);

} // namespace troupe::net
