#pragma once

#include <cstdint>
#include <vector>

namespace troupe::workers {

struct tcp_socket {
  std::uint16_t port = 0; ///< The local one.
  bool is_loopback = false;
  bool is_listening = false;
  bool is_connected = false;
  std::uint64_t inode = 0;
  bool is_ipv6_loopback = false; ///< It hears `::1`, and not `127.0.0.1`.
};

/// Every TCP socket in this process's network namespace.
[[nodiscard]] std::vector<tcp_socket> tcp_sockets();

} // namespace troupe::workers
