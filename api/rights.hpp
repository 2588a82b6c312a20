#pragma once

#include "api/context.hpp"

namespace troupe::api {

/// Throws `errc::forbidden` if the request comes with an API token that does not allow it.
void check_rights(const request& call);

/// Throws `errc::forbidden` if a token for one namespace would write an object that can take
/// another namespace's calls or messages.
void check_rights(const context& api, const request& call, kind what, const resource_base& written);

/// For a watch or a followed log: whether the node is stopping, or the token has ended.
[[nodiscard]] bool must_end(const context& api, const request& call);

/// Logs who asked for a change, and how that ended. Does nothing for a request that asks for none.
void log_change(const request& call);
void log_change(const net::api_caller& who, std::string_view what, std::string_view result);

/// Throws unless the caller may read the values in keys' state.
void check_right_to_state(const request& call);

} // namespace troupe::api
