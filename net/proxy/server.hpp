#pragma once

#include "messages/calls.hpp"
#include "net/proxy/context.hpp"

#include <memory>

namespace troupe::net {

struct listening_socket {
  listener_kind by;
  file_descriptor socket;
};

/// The node's listeners and its I/O threads. It serves from construction on, and cuts whatever
/// is still open at destruction.
class server {
public:
  server(server_config config, std::vector<listening_socket> listeners);
  server(const server&) = delete;
  server& operator=(const server&) = delete;
  ~server();

  /// Fails the readiness probe, and asks each client that it answers to connect anew. Closing an
  /// idle connection instead might cross a request, which its client could not safely repeat.
  void begin_leaving();

  /// Stops listening, except to functions, and lets each connection finish the request that it has.
  void drain();

  /// As `drain`, while another process goes on listening. The node stays ready, triggers may still
  /// call, and idle connections get longer to bring a last request.
  void hand_over();

  [[nodiscard]] std::size_t open_connections() const;

  // As in `call_service`.
  void place_call(function_call wanted, call_service::listener then);
  void withdraw(call_id id);

private:
  struct state;
  std::unique_ptr<state> state_;
};

} // namespace troupe::net
