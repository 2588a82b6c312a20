#include "workers/tcp_table.hpp"

#include "base/text.hpp"

#include <netinet/tcp.h>

#include <fstream>
#include <iterator>
#include <sstream>

namespace troupe::workers {

namespace {

constexpr std::string_view ipv6_loopback = "00000000000000000000000001000000";

/// The kernel prints an address as 32-bit words in hex, which we read as little-endian.
bool is_loopback(std::string_view address) {
  const auto is_ipv4 = address.size() == 8 || address.starts_with("0000000000000000FFFF0000");
  return is_ipv4 ? address.ends_with("7F") : address == ipv6_loopback;
}

} // namespace

std::vector<tcp_socket> tcp_sockets() {
  constexpr std::size_t local_column = 1;
  constexpr std::size_t state_column = 3;
  constexpr std::size_t inode_column = 9;
  std::vector<tcp_socket> sockets;
  for (const auto* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table{path};
    for (std::string line; std::getline(table, line);) {
      std::istringstream words{line};
      const std::vector<std::string> columns{std::istream_iterator<std::string>{words}, {}};
      if (columns.size() <= inode_column)
        continue;
      const auto local = split(columns[local_column], ':');
      const auto state = parse_integer<int>(columns[state_column], 16);
      sockets.push_back({parse_integer<std::uint16_t>(local.back(), 16).value_or(0),
                         is_loopback(local.front()), state == TCP_LISTEN, state == TCP_ESTABLISHED,
                         parse_integer<std::uint64_t>(columns[inode_column]).value_or(0),
                         local.front() == ipv6_loopback});
    }
  }
  return sockets;
}

} // namespace troupe::workers
