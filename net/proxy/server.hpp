#pragma once

#include "messages/triggers/calls.hpp"
#include "net/proxy/context.hpp"

#include <memory>
#include <mutex>

namespace troupe::net {

/// The node's two listeners and its I/O threads. It serves from construction on, and cuts whatever
/// is still open at destruction.
class server {
public:
  /// The public listener may be empty.
  server(server_config config, file_descriptor public_listener, file_descriptor admin_listener);
  server(const server&) = delete;
  server& operator=(const server&) = delete;
  ~server();

  /// Fails the readiness probe, and asks each client that it answers to connect anew. Closing an
  /// idle connection instead might cross a request, which its client could not safely repeat.
  void begin_leaving();

  /// Stops listening, and lets each connection finish the request that it has.
  void drain();

  [[nodiscard]] std::size_t open_connections() const;

  /// Works for as long as the server lives.
  [[nodiscard]] call_service calls();

private:
  struct state;
  std::unique_ptr<state> state_;
};

/// The way to a server for actors, which start before it and end after it.
class call_door {
public:
  /// Calls get through for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> open_to(server& target);
  [[nodiscard]] call_service calls();

private:
  void lead_to(call_service target);

  std::mutex mutex_;
  call_service target_;
};

} // namespace troupe::net
