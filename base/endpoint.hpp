#pragma once

#include <cstdint>
#include <string>

namespace troupe {

/// Where something listens.
struct endpoint {
  std::string address;    ///< An IP address, or the path of a Unix socket.
  std::uint16_t port = 0; ///< Zero for a Unix socket.

  /// `host:port`, `[v6]:port`, or the path.
  [[nodiscard]] std::string text() const {
    if (port == 0)
      return address;
    const auto is_v6 = address.find(':') != std::string::npos;
    return (is_v6 ? '[' + address + ']' : address) + ':' + std::to_string(port);
  }
};

} // namespace troupe
