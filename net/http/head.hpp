#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace troupe::net {

/// In a response with a status from 500, a runtime tells the node what its function raised. The
/// text is percent-encoded. It may quote code and data, so the header counts as hop-by-hop.
inline constexpr std::string_view cause_header = "X-Troupe-Cause";

/// Whether a header of that name always concerns one connection or the body's framing.
[[nodiscard]] bool is_hop_by_hop(std::string_view name);

struct header_line {
  std::string_view name;
  std::string_view value;

  /// The header concerns one connection or the body's framing, so a proxy must not pass it on.
  bool is_hop_by_hop = false;
};

/// A request's or a response's first line and headers. The views point into its producer's memory.
struct message_head {
  std::string_view method;
  std::string_view target;
  std::string_view host;
  int status = 0;
  std::string_view reason;

  bool is_http11 = true;
  bool keep_alive = false;
  bool has_body = false;
  bool is_websocket = false; ///< Asks for, or agrees to, a WebSocket upgrade.
  std::optional<std::uint64_t> content_length;
  std::string_view expect;
  std::vector<header_line> headers;

  /// The value of the first header of that name, in any case. Empty if there is none.
  [[nodiscard]] std::string_view find(std::string_view name) const;
};

} // namespace troupe::net
