#pragma once

#include "base/endpoint.hpp"
#include "messages/changes.hpp"
#include "net/http/parser.hpp"
#include "net/proxy/addresses.hpp"

#include <span>

// How heads change on their way through the router. Each function appends whole lines to `out`.
namespace troupe::net {

inline constexpr std::string_view request_id_header = "X-Fission-Request-ID";
inline constexpr std::string_view api_key_header = "X-API-Key";

/// A request's target, taken apart.
struct request_target {
  std::string_view host;
  std::string_view path;  ///< Still escaped.
  std::string_view query; ///< With its question mark, if it has one.
};

/// Not by Boost.URL: a warm call must not allocate here, and browsers send characters that RFC 3986
/// refuses. Also reads the absolute form that is sent to proxies. Fails unless the path starts with
/// a slash.
[[nodiscard]] std::optional<request_target> split_target(const message_head& request);

/// The path that a trigger's function sees.
[[nodiscard]] std::string_view forwarded_path(const trigger_spec& trigger, std::string_view path);

/// What is left of `path` after that many segments, and at least a slash.
[[nodiscard]] std::string_view strip_segments(std::string_view path, std::size_t count);

/// The path as a lenient server might read it: decoded, and without `.`, parameters and empty
/// segments. Some servers also resolve `..`.
[[nodiscard]] std::string normalized_path(std::string_view path, bool resolves_parents = true);

/// Whether a runtime, however it normalizes paths, could take this one for its load call.
[[nodiscard]] bool is_load_path(std::string_view path);

/// The client's request id if it has a usable one, or else nothing.
[[nodiscard]] std::string_view client_request_id(const message_head& request);

/// `peer`, or if it is a trusted proxy, the last untrusted address in `X-Forwarded-For`.
[[nodiscard]] std::string_view original_client(const message_head& request, std::string_view peer,
                                               const address_ranges& trusted);

/// For a header that no parser has read, such as a queue message's. It must not frame the request.
[[nodiscard]] bool can_carry(std::string_view name, std::string_view value);

/// The lines that say which function has made a call.
[[nodiscard]] std::string identity_of_function(std::string_view name);

inline constexpr std::string_view websocket_headers =
    "Connection: Upgrade\r\nUpgrade: websocket\r\n";

struct forwarded_request {
  const message_head& request;
  request_target target;
  std::string_view path; ///< The path that the function sees.
  std::span<const path_template::variable> variables = {};
  std::string_view request_id;
  std::string_view trace_parent = {}; ///< Takes the place of the client's, unless it is empty.
  std::string_view client_address;
  std::string_view identity = {}; ///< The lines that say who has been admitted.
  bool needs_api_key = false;     ///< The function does not get to see the key.
  bool is_admin = false;          ///< `Authorization` holds one of the node's own tokens.
  bool is_from_trusted_proxy = false;
  bool is_secure = false;
  std::string_view proxied_client = {}; ///< For whom a trusted proxy calls.
};

/// The request line, the client's headers, and those that describe the client and the route.
void write_function_request(const forwarded_request& call, std::string& out);

/// The same for a request whose headers are those that `write_function_request` gave earlier.
void write_replayed_request(const message_head& request, std::string_view trace_parent,
                            std::string& out);

/// Separate from `write_function_request`, because a retry may reach a newer function.
void write_function_identity(const resolved_function& function, std::string& out);

/// How a call came to its function. The views last as long as the request, except `pattern`.
struct call_route {
  std::string_view pattern =
      {};                      ///< The HTTP trigger's path, if any. Valid until the next is routed.
  std::string_view path = {};  ///< The path that the function sees.
  std::string_view host = {};  ///< The one that the caller asked for.
  std::string_view mount = {}; ///< The part of the public path that the function does not see.
  bool is_below_prefix = false;
  bool only_loads = false; ///< The call is not made, and gets 204 once it could have been.
  bool yields = false;     ///< The function's other callers get a slot first.
};

/// `Host`, which for an app is the public one. A server also needs to be told its mount point.
void write_location(const function_spec& function, const call_route& route, const endpoint& worker,
                    std::string& out);

/// The request line and the client's headers, as they came.
void write_plain_request(const message_head& request, const request_target& target,
                         std::string& out);

void write_status_line(const message_head& response, std::string& out);

/// The function's headers. With a `request_id`, also the router's own.
void write_response_headers(const message_head& response, std::string_view request_id,
                            const std::optional<std::string>& cors_headers, std::string& out);

void write_content_length(std::uint64_t length, std::string& out);

} // namespace troupe::net
