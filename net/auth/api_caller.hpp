#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace troupe::net {

/// Who a request to the management API or the MCP server comes from, as its listener found.
struct api_caller {
  enum class type : std::uint8_t {
    own,     ///< The admin token, what is signed with it, and whatever is open to all.
    session, ///< The console's.
    api_token,
    mcp_client,
  };

  type is = type::own;
  std::string name = {};                                   ///< For the log.
  std::optional<std::vector<std::string>> namespaces = {}; ///< Nothing for all.
  bool is_read_only = false;
  std::string locator = {}; ///< Of an API token, to look it up again.
  bool may_read_state = true;

  [[nodiscard]] bool may_enter(std::string_view ns) const {
    return !namespaces || std::ranges::count(*namespaces, ns) > 0;
  }
};

} // namespace troupe::net
