#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "net/io/file_descriptor.hpp"

#include <cstddef>
#include <cstdlib>
#include <string_view>

namespace troupe::cli {

/// Sends systemd a state such as `READY=1`, if it has asked for them.
inline void tell_service_manager(std::string_view state) {
  const auto* name = std::getenv("NOTIFY_SOCKET");
  if (name == nullptr)
    return;
  sockaddr_un address{AF_UNIX, {}};
  const auto length = std::string_view{name}.copy(address.sun_path, sizeof address.sun_path);
  if (address.sun_path[0] == '@')
    address.sun_path[0] = '\0';
  const net::file_descriptor way{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sendto(way.get(), state.data(), state.size(), MSG_NOSIGNAL,
         reinterpret_cast<const sockaddr*>(&address),
         static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + length));
}

} // namespace troupe::cli
