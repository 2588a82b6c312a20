#pragma once

#include "messages/changes.hpp"
#include "net/http/parser.hpp"
#include "net/proxy/addresses.hpp"

#include <span>

// How heads change on their way through the router. Each function appends whole lines to `out`.
namespace troupe::net {

/// A request's target, taken apart.
struct request_target {
  std::string_view host;
  std::string_view path;  ///< Still escaped.
  std::string_view query; ///< With its question mark, if it has one.
};

/// Also reads the absolute form that is sent to proxies. Fails unless the path starts with a slash.
[[nodiscard]] std::optional<request_target> split_target(const message_head& request);

/// The path that a trigger's function sees.
[[nodiscard]] std::string_view forwarded_path(const trigger_spec& trigger, std::string_view path);

/// What is left of `path` after that many segments, and at least a slash.
[[nodiscard]] std::string_view strip_segments(std::string_view path, std::size_t count);

/// Whether a runtime, however it normalizes paths, could take this one for its load call.
[[nodiscard]] bool is_load_path(std::string_view path);

/// The client's request id if it has a usable one, or else nothing.
[[nodiscard]] std::string_view client_request_id(const message_head& request);

/// `peer`, or if that is a trusted proxy the last address before those.
[[nodiscard]] std::string_view original_client(const message_head& request, std::string_view peer,
                                               const address_ranges& trusted);

inline constexpr std::string_view websocket_headers =
    "Connection: Upgrade\r\nUpgrade: websocket\r\n";

struct forwarded_request {
  const message_head& request;
  request_target target;
  std::string_view path; ///< The one that the function sees.
  std::span<const path_template::variable> variables;
  std::string_view request_id;
  std::string_view client_address;
  bool is_admin = false; ///< `Authorization` holds the admin token.
  bool is_from_trusted_proxy = false;
  bool is_secure = false;
};

/// The request line, the client's headers, and those that describe the client and the route.
void write_function_request(const forwarded_request& call, std::string& out);

/// Apart from the above, because a retry may reach a newer version of the function.
void write_function_identity(const resolved_function& function, std::string& out);

/// The request line and the client's headers, as they came.
void write_plain_request(const message_head& request, const request_target& target,
                         std::string& out);

/// The status line and the function's headers. With a `request_id`, also the router's own.
void write_response(const message_head& response, std::string_view request_id,
                    const std::optional<std::string>& cors_headers, std::string& out);

void write_content_length(std::uint64_t length, std::string& out);

} // namespace troupe::net
