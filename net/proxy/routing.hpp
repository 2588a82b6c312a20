#pragma once

#include "net/proxy/context.hpp"
#include "net/proxy/forwarding.hpp"
#include "net/proxy/http_call.hpp"

#include <variant>

namespace troupe::net {

struct to_function {
  dispatch::board_ptr board;
  call_route route;
};

/// The router needs the body, which fits `body_window`. Ask again when more has come.
struct awaits_body {};

/// An `api_caller` goes to the management API.
using destination = std::variant<answer, to_function, api_caller, std::unique_ptr<ledger_request>,
                                 awaits_body, awaits_keys>;

/// Gives the call its place in a trace, and its request id: the caller's own if that is usable, and
/// otherwise a new UUID.
void name_call(incoming_call& client, thread_context& context);

/// Decides who answers a request. Unless it is the router itself, `forwarded` gets the head to
/// send on, as far as that does not depend on the worker.
[[nodiscard]] destination route_request(thread_context& context, const caller& from,
                                        http_call& client, std::string& forwarded, time_point now);

} // namespace troupe::net
