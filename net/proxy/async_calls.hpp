#pragma once

#include "net/proxy/forwarding.hpp"
#include "net/proxy/ledger_request.hpp"

// How the router knows an asynchronous call, what it keeps of one, and how it replays that.
namespace troupe::net {

/// Whether the request is for a WebSocket or gRPC.
[[nodiscard]] bool is_stream(const message_head& request);

/// Whether the request is to be stored, or why it cannot be as it asks. A run always is.
[[nodiscard]] std::variant<bool, answer> is_async(const message_head& request, invocation_mode mode,
                                                  bool is_run);

/// The method of the call whose result is asked for. Empty for any other request.
[[nodiscard]] std::string_view method_of_stored_call(const message_head& request,
                                                     const request_target& target);

/// `forwarded` is the head that a direct call would have had.
[[nodiscard]] function_call forwarded_call(std::string_view forwarded, const message_head& request,
                                           const request_target& target, const call_route& route);
/// The same without credentials.
[[nodiscard]] function_call call_to_store(std::string_view forwarded, const message_head& request,
                                          const request_target& target, const call_route& route);

/// The request as it came, without its body.
[[nodiscard]] function_call copy_of(const message_head& request, const request_target& target);

/// The depth of a call that a function makes with this request.
[[nodiscard]] std::uint32_t depth_after(const message_head& request);

void write_attempt(const call_attempt& attempt, std::string& out);

} // namespace troupe::net
