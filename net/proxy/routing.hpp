#pragma once

#include "net/proxy/context.hpp"
#include "net/proxy/exchange.hpp"

#include <variant>

namespace troupe::net {

struct to_function {
  dispatch::board_ptr board;
  std::string_view route; ///< The trigger's path, if any. Valid until the next request is routed.
};

struct to_api {};

/// The router needs the body, which fits `body_window`. Ask again when more has come.
struct awaits_body {};

using destination = std::variant<answer, to_function, to_api, awaits_body>;

/// Decides who answers a request. Unless it is the router itself, `forwarded` gets the head to
/// send on, as far as that does not depend on the worker.
[[nodiscard]] destination route_request(thread_context& context, const caller& from,
                                        exchange& client, std::string& forwarded);

} // namespace troupe::net
