#include "net/io/sockets.hpp"

#include "base/text.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

namespace troupe::net {

namespace {

struct socket_address {
  sockaddr_storage storage{};
  socklen_t length = sizeof storage;

  template <class T = sockaddr>
  T* as() {
    return reinterpret_cast<T*>(&storage);
  }
};

socket_address address_of(const endpoint& where) {
  socket_address result;
  if (where.address.starts_with('/')) {
    auto& local = *result.as<sockaddr_un>();
    local.sun_family = AF_UNIX;
    where.address.copy(local.sun_path, sizeof local.sun_path - 1);
    result.length = sizeof local;
  } else if (where.address.find(':') != std::string::npos) {
    auto& v6 = *result.as<sockaddr_in6>();
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(where.port);
    inet_pton(AF_INET6, where.address.c_str(), &v6.sin6_addr);
  } else {
    auto& v4 = *result.as<sockaddr_in>();
    v4.sin_family = AF_INET;
    v4.sin_port = htons(where.port);
    inet_pton(AF_INET, where.address.c_str(), &v4.sin_addr);
  }
  return result;
}

endpoint endpoint_of(const sockaddr* address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (address->sa_family == AF_INET6) {
    const auto& v6 = *reinterpret_cast<const sockaddr_in6*>(address);
    // This is how a listener on `[::]` sees a caller that came by IPv4.
    if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr))
      return {inet_ntop(AF_INET, &v6.sin6_addr.s6_addr[12], text.data(), text.size()),
              ntohs(v6.sin6_port)};
    return {inet_ntop(AF_INET6, &v6.sin6_addr, text.data(), text.size()), ntohs(v6.sin6_port)};
  }
  const auto& v4 = *reinterpret_cast<const sockaddr_in*>(address);
  return {inet_ntop(AF_INET, &v4.sin_addr, text.data(), text.size()), ntohs(v4.sin_port)};
}

void set_option(int socket, int level, int name, int value) {
  setsockopt(socket, level, name, &value, sizeof value);
}

} // namespace

std::vector<endpoint> resolve(std::string_view host_and_port) {
  const auto colon = host_and_port.rfind(':');
  const std::string port{host_and_port.substr(colon + 1)};
  if (colon == std::string_view::npos || !parse_integer<std::uint16_t>(port))
    throw error{errc::bad_request,
                "'" + std::string{host_and_port} + "' is not an address such as 127.0.0.1:8888"};
  std::string host{host_and_port.substr(0, colon)};
  if (host.starts_with('[') && host.ends_with(']'))
    host = host.substr(1, host.size() - 2);

  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  if (const int code =
          getaddrinfo(host.empty() ? "0.0.0.0" : host.c_str(), port.c_str(), &hints, &first))
    throw error{errc::unavailable, "cannot resolve '" + host + "': " + gai_strerror(code)};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner{first, freeaddrinfo};
  std::vector<endpoint> found;
  for (const auto* next = first; next != nullptr; next = next->ai_next)
    found.push_back(endpoint_of(next->ai_addr));
  return found;
}

file_descriptor listen_on(const endpoint& where) {
  auto address = address_of(where);
  const auto is_unix = address.storage.ss_family == AF_UNIX;
  file_descriptor listener{socket(address.storage.ss_family,
                                  SOCK_STREAM | SOCK_CLOEXEC | (is_unix ? 0 : SOCK_NONBLOCK), 0)};
  if (listener && !is_unix) {
    set_option(listener.get(), SOL_SOCKET, SO_REUSEADDR, 1);
    disable_nagle(listener.get()); // Accepted sockets inherit it.
  }
  constexpr int backlog = 65535; // The kernel lowers it to its own limit.
  if (!listener || bind(listener.get(), address.as(), address.length) != 0 ||
      listen(listener.get(), backlog) != 0)
    throw_errno("cannot listen on " + (is_unix ? where.address : authority_of(where)));
  return listener;
}

file_descriptor connect_to(const endpoint& where) {
  auto address = address_of(where);
  file_descriptor connection{
      socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)};
  if (!connection)
    return {};
  if (where.port != 0)
    disable_nagle(connection.get());
  if (connect(connection.get(), address.as(), address.length) == 0 || errno == EINPROGRESS)
    return connection;
  const int cause = errno == EAGAIN ? ETIMEDOUT : errno;
  connection = {};
  errno = cause;
  return {};
}

void enable_tcp_keep_alive(int socket, duration interval) {
  const auto seconds = static_cast<int>(std::clamp<std::int64_t>(interval / 1s, 1, 32767));
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, seconds);
}

void disable_nagle(int socket) {
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
}

endpoint local_endpoint(int socket) {
  socket_address address;
  getsockname(socket, address.as(), &address.length);
  return endpoint_of(address.as());
}

endpoint peer_endpoint(int socket) {
  socket_address address;
  getpeername(socket, address.as(), &address.length);
  return endpoint_of(address.as());
}

std::string authority_of(const endpoint& where) {
  if (where.address.starts_with('/'))
    return "localhost";
  const auto is_v6 = where.address.find(':') != std::string::npos;
  return (is_v6 ? '[' + where.address + ']' : where.address) + ':' + std::to_string(where.port);
}

} // namespace troupe::net
