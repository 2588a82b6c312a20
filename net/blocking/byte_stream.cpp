#include "net/blocking/byte_stream.hpp"

#include "net/io/sockets.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <system_error>

namespace troupe::net {

namespace {

constexpr duration connect_limit = 10s;

[[noreturn]] void lose_connection(const std::string& cause) {
  throw error{errc::unavailable, cause};
}

void throw_unless_transient() {
  if (errno != EAGAIN && errno != EINTR)
    lose_connection(std::generic_category().message(errno));
}

} // namespace

std::unique_ptr<socket_stream> socket_stream::connect(const std::vector<endpoint>& to,
                                                      const wait_limit& limit) {
  int cause = EDESTADDRREQ;
  for (const auto& address : to) {
    auto socket = connect_to(address);
    cause = errno;
    if (!socket)
      continue;
    auto stream = std::make_unique<socket_stream>(std::move(socket), limit);
    cause = ETIMEDOUT;
    socklen_t size = sizeof cause;
    if (stream->poll_for(POLLOUT, std::min(limit.deadline, steady_clock::now() + connect_limit)))
      getsockopt(stream->descriptor(), SOL_SOCKET, SO_ERROR, &cause, &size);
    if (cause == 0)
      return stream;
  }
  throw error{errc::worker_lost, std::generic_category().message(cause)};
}

std::size_t socket_stream::read(std::span<char> into) {
  for (;; await(POLLIN)) {
    if (const auto got = recv(socket_.get(), into.data(), into.size(), MSG_DONTWAIT); got >= 0)
      return static_cast<std::size_t>(got);
    throw_unless_transient();
  }
}

void socket_stream::write(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto sent = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
    } else {
      throw_unless_transient();
      await(POLLOUT);
    }
  }
}

bool socket_stream::has_input(duration max_wait) {
  return poll_for(POLLIN, steady_clock::now() + max_wait);
}

bool socket_stream::peer_closed(duration max_wait) const {
  return poll_for(POLLRDHUP, steady_clock::now() + max_wait);
}

bool socket_stream::poll_for(short events, time_point until) const {
  std::array<pollfd, 2> watched{
      {{socket_.get(), events, 0}, {limit_.stop ? limit_.stop->descriptor() : -1, POLLIN, 0}}};
  const auto happened = poll_until(watched, until);
  if (watched[1].revents != 0)
    lose_connection("no longer needed");
  return happened;
}

void socket_stream::await(short events) const {
  if (!poll_for(events, limit_.deadline))
    lose_connection("timed out");
}

flow pass_on(byte_stream& from, byte_stream& to) {
  if (!from.has_input(0s))
    return flow::idle;
  std::array<char, 32'768> piece{};
  const auto count = from.read(piece);
  to.write({piece.data(), count});
  return count > 0 ? flow::moved : flow::ended;
}

} // namespace troupe::net
