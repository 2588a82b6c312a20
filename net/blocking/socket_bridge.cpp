#include "net/blocking/socket_bridge.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"

#include <sys/socket.h>
#include <sys/un.h>

namespace troupe::net {

socket_bridge::socket_bridge(std::unique_ptr<byte_stream> tunnel)
    : tunnel_{std::move(tunnel)}, name_{"@troupe-" + random_hex(16)},
      listener_{socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)} {
  sockaddr_un address{AF_UNIX, {}};
  const auto length = offsetof(sockaddr_un, sun_path) + name_.copy(address.sun_path, name_.size());
  address.sun_path[0] = '\0';
  if (bind(listener_.get(), reinterpret_cast<sockaddr*>(&address),
           static_cast<socklen_t>(length)) != 0 ||
      listen(listener_.get(), SOMAXCONN) != 0)
    throw_errno("cannot make a local socket");
}

bool socket_bridge::pump() {
  if (!client_)
    accept();
  if (!client_ || has_ended_)
    return false;
  const auto outward = pass_on(*client_, *tunnel_);
  const auto inward = outward == flow::ended ? flow::ended : pass_on(*tunnel_, *client_);
  has_ended_ = inward == flow::ended;
  if (has_ended_)
    shutdown(client_->descriptor(), SHUT_RDWR);
  return outward != flow::idle || inward != flow::idle;
}

std::array<int, 2> socket_bridge::descriptors() const {
  if (!client_)
    return {listener_.get(), -1};
  return has_ended_ ? std::array{-1, -1} : std::array{client_->descriptor(), tunnel_->descriptor()};
}

void socket_bridge::accept() {
  file_descriptor socket{accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  // Any user of the machine can connect to an abstract name.
  ucred peer{};
  socklen_t size = sizeof peer;
  if (socket && getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
      peer.pid == getpid())
    client_.emplace(std::move(socket), never);
}

} // namespace troupe::net
