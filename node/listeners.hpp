#pragma once

#include "net/proxy/server.hpp"
#include "node/service_manager.hpp"
#include "node/settings.hpp"

namespace troupe::node {

/// The sockets that a node listens on. One that was passed to the process is used if its address is
/// the wanted one, so clients wait in its backlog while no process accepts.
class listeners {
public:
  /// Throws, naming the flag, if one cannot be had. A successor must have use for all of `passed`.
  listeners(const node_settings& settings, std::vector<named_file> passed, bool is_successor);

  /// Nothing if there is no such listener.
  [[nodiscard]] std::optional<endpoint> address_of(net::listener_kind by) const;

  // Each has copies of the descriptors.
  [[nodiscard]] std::vector<net::listening_socket> for_server() const;
  [[nodiscard]] std::vector<named_file> for_successor() const;

  /// Has systemd keep those that we opened, and pass them to the service's next start.
  void leave_with_service_manager() const;

  void close() { all_.clear(); }

private:
  struct listener {
    net::listener_kind by;
    std::string flag_name;
    endpoint wanted;
    file_descriptor socket = {};
    bool was_passed = false;
  };

  static void give_up(const named_file& unused, bool is_successor);

  std::vector<listener> all_;
};

} // namespace troupe::node
