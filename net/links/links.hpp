#pragma once

#include "base/files.hpp"
#include "base/task_group.hpp"
#include "messages/protocols/link.hpp"
#include "net/blocking/byte_stream.hpp"

#include <caf/actor.hpp>

namespace troupe::net {

/// Makes the connections between nodes, and hands them to CAF's network layer.
class links {
public:
  /// `keys` holds `ca.crt`, `tls.crt` and `tls.key`, which are read again for each connection.
  static void configure(caf::actor_system_config& config, const fs::path& keys);

  /// Throws unless a node with these keys would accept itself. Only then does it listen.
  links(caf::actor_system& system, const endpoint& address, std::function<peer_actor()> own_actor);
  links(const links&) = delete;
  links& operator=(const links&) = delete;
  ~links();

  void dial(const endpoint& to, const link_services::dial_result& then);

  [[nodiscard]] endpoint address() const;

private:
  void check_keys();
  void accept_all();
  void admit(file_descriptor client);
  void note_refusal(const std::string& from, const char* why);
  [[nodiscard]] peer_actor connect(const endpoint& to);

  caf::actor_system& system_;

  std::function<peer_actor()> own_actor_;
  file_descriptor listener_;
  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  std::atomic<time_point> quiet_until_;
  task_group dials_;
  task_group handshakes_;
  std::jthread acceptor_;
};

} // namespace troupe::net
