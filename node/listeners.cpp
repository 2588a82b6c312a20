#include "node/listeners.hpp"

#include "net/io/sockets.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>

namespace troupe::node {

namespace {

template <class Work>
auto naming_flag(const std::string& flag_name, Work work) {
  try {
    return work();
  } catch (const error& problem) {
    throw error{problem.code(),
                fmt::format("{}; choose another with --{}", problem.what(), flag_name)};
  }
}

/// A socket unit with a bare port listens on `::`, where the flag means `0.0.0.0`.
bool fits(const named_file& passed, const endpoint& wanted, std::string_view flag_name) {
  const auto bound = net::local_endpoint(passed.file.get());
  return (wanted.port == 0 ? passed.name == flag_name : bound.port == wanted.port) &&
         (bound.address == wanted.address ||
          (bound.address == "::" && wanted.address == "0.0.0.0"));
}

file_descriptor copy_of(const file_descriptor& socket) {
  file_descriptor copy{fcntl(socket.get(), F_DUPFD_CLOEXEC, 0)};
  if (!copy)
    throw_errno("cannot copy a listener");
  return copy;
}

} // namespace

listeners::listeners(const node_settings& settings, std::vector<named_file> passed,
                     bool is_successor) {
  const auto want = [&](net::listener_kind by, const std::string& flag_name,
                        const std::string& text) {
    all_.push_back(
        {by, flag_name, naming_flag(flag_name, [&] { return net::resolve(text).front(); })});
  };
  if (settings.roles.has(role::router)) {
    want(net::listener_kind::routes, "listen", settings.listen);
    for (const auto& [by, flag_name, text] :
         {std::tuple{net::listener_kind::ingress, "ingress-listen", settings.ingress_listen},
          {net::listener_kind::redirect, "http-listen", settings.http_listen},
          {net::listener_kind::mcp, "mcp-listen", settings.mcp_listen},
          {net::listener_kind::functions, "function-listen", settings.function_listen}})
      if (!text.empty())
        want(by, flag_name, text);
  }
  want(net::listener_kind::admin, "admin-listen", settings.admin_listen);

  for (auto& one : passed) {
    const auto user = std::ranges::find_if(all_, [&](const listener& own) {
      return !own.socket && fits(one, own.wanted, own.flag_name);
    });
    if (user == all_.end()) {
      give_up(one, is_successor);
      continue;
    }
    user->socket = std::move(one.file);
    user->was_passed = true;
    fcntl(user->socket.get(), F_SETFL, O_NONBLOCK);
    net::disable_nagle(user->socket.get());
  }
  for (auto& one : all_)
    if (!one.socket)
      one.socket = naming_flag(one.flag_name, [&] { return net::listen_on(one.wanted); });
}

void listeners::give_up(const named_file& unused, bool is_successor) {
  const auto address = net::local_endpoint(unused.file.get()).text();
  if (is_successor)
    throw error{errc::conflict, fmt::format("a restart cannot move --{} away from {}; stop the "
                                            "node and start it",
                                            unused.name, address)};
  if (!unused.name.ends_with("listen")) // It is a socket unit's, and not one that we left.
    return spdlog::warn("nothing serves {} of {}, since no flag has that address", address,
                        unused.name);
  // This frees the port at once, whoever else has the socket open.
  shutdown(unused.file.get(), SHUT_RDWR);
  tell_service_manager("FDSTOREREMOVE=1\nFDNAME=" + unused.name);
}

std::optional<endpoint> listeners::address_of(net::listener_kind by) const {
  const auto found = std::ranges::find(all_, by, &listener::by);
  return found == all_.end() ? std::nullopt
                             : std::optional{net::local_endpoint(found->socket.get())};
}

std::vector<net::listening_socket> listeners::for_server() const {
  std::vector<net::listening_socket> copies;
  copies.reserve(all_.size());
  for (const auto& one : all_)
    copies.push_back({one.by, copy_of(one.socket)});
  return copies;
}

std::vector<named_file> listeners::for_successor() const {
  std::vector<named_file> copies;
  copies.reserve(all_.size());
  for (const auto& one : all_)
    copies.push_back({one.flag_name, copy_of(one.socket)});
  return copies;
}

void listeners::leave_with_service_manager() const {
  for (const auto& one : all_)
    if (!one.was_passed)
      tell_service_manager("FDSTORE=1\nFDNAME=" + one.flag_name, one.socket);
}

} // namespace troupe::node
