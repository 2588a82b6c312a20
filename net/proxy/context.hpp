#pragma once

#include "dispatch/published.hpp"
#include "dispatch/route_table.hpp"
#include "dispatch/traffic_meter.hpp"
#include "messages/digest.hpp"
#include "net/proxy/idle_connections.hpp"
#include "net/proxy/settings.hpp"

#include <random>

namespace troupe::net {

class access_log;
class gatekeeper;

struct server_config {
  router_settings router;
  client_limits clients;
  std::shared_ptr<std::vector<dispatch::traffic_meter>> meters; ///< Each gets an I/O thread.
  std::string admin_token;
  std::shared_ptr<const dispatch::published<dispatch::route_table>> routes;

  /// Opens a connection to the management API for one request. Empty if it is too busy.
  std::function<file_descriptor()> open_api;

  // Each is null unless it is turned on.
  std::shared_ptr<server_identity> public_identity = {};
  std::shared_ptr<server_identity> admin_identity = {};
  std::shared_ptr<gatekeeper> gate = {};
  std::shared_ptr<access_log> requests_log = {};

  io_backend backend = io_backend::epoll;
  std::shared_ptr<open_sockets> from_loads = std::make_shared<open_sockets>();
};

/// What the calls on one I/O thread share. No other thread touches it.
struct thread_context {
  thread_context(const server_config& shared, dispatch::traffic_meter& meter)
      : config{shared}, traffic{meter}, routes{*shared.routes},
        idle{*loop, shared.router.round_tripper.max_idle_per_worker, *shared.from_loads} {}

  const server_config& config;
  dispatch::traffic_meter& traffic;
  /// Shared, because an actor may still post an answer after the thread has stopped.
  std::shared_ptr<event_loop> loop = std::make_shared<event_loop>(config.backend);
  dispatch::published<dispatch::route_table>::reader routes;
  idle_connections idle;
  std::mt19937_64 random{random_number()}; ///< For request ids, weights and jitter: no secrets.
  bool is_leaving = false; ///< It is not ready, and each answer closes its connection.
  bool draining = false;   ///< Idle connections are closed too.

  // Scratch space for matching.
  request_path path;
  std::vector<path_template::variable> variables;
};

/// What the two ends of a trigger's connection tell each other beside HTTP. They share a thread.
struct inside_call {
  enum class stage : std::uint8_t { unsent, sent, answered };

  object_key function;
  stage reached = stage::unsent; ///< Any answer before `answered` is the router's own.
  bool is_withdrawn = false;
};

/// Where a request came in.
struct caller {
  std::string address;
  bool is_admin = false;
  std::shared_ptr<inside_call> inside = {}; ///< Null unless it is a trigger.
  bool is_trusted_proxy = false;
  bool is_secure = false;
};

} // namespace troupe::net
