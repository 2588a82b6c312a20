#include "k8s/sidecar/runtime_port.hpp"

#include "net/blocking/byte_stream.hpp"
#include "workers/own_server.hpp"

#include <netinet/in.h>
#include <thread>

namespace troupe::k8s {

bool is_listened_on(std::uint16_t port) {
  try {
    return net::socket_stream::connect({{"127.0.0.1", port}}, {}) != nullptr;
  } catch (const error&) {
    return false;
  }
}

bool has_connections(std::uint16_t port) {
  return std::ranges::any_of(workers::tcp_sockets(),
                             [&](const auto& one) { return one.port == port && one.is_connected; });
}

void await_server(std::uint16_t port) {
  // Other containers, such as a service mesh's, may listen too.
  const auto before = workers::tcp_sockets();
  for (workers::listener_wait wait{port};;) {
    auto listeners = workers::tcp_sockets();
    std::erase_if(listeners, [&](const auto& one) {
      return !one.is_listening ||
             (one.port != port &&
              std::ranges::count(before, one.inode, &workers::tcp_socket::inode) > 0);
    });
    if (std::ranges::any_of(listeners,
                            [&](const auto& one) { return one.port == port && !one.is_loopback; }))
      return;
    std::this_thread::sleep_for(wait.pause_after(listeners));
  }
}

file_descriptor occupy(std::uint16_t port) {
  file_descriptor holder{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const auto allow_reuse = [&](int allowed) {
    setsockopt(holder.get(), SOL_SOCKET, SO_REUSEADDR, &allowed, sizeof allowed);
  };
  sockaddr_in anywhere{};
  anywhere.sin_family = AF_INET;
  anywhere.sin_port = htons(port);
  // Reuse lets us bind despite the dead runtime's lingering connections. Then it is turned off.
  allow_reuse(1);
  if (bind(holder.get(), reinterpret_cast<const sockaddr*>(&anywhere), sizeof anywhere) != 0)
    return {};
  allow_reuse(0);
  return holder;
}

} // namespace troupe::k8s
