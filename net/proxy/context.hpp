#pragma once

#include "base/digest.hpp"
#include "dispatch/published.hpp"
#include "dispatch/route_table.hpp"
#include "dispatch/traffic_meter.hpp"
#include "net/auth/api_caller.hpp"
#include "net/proxy/idle_connections.hpp"
#include "net/proxy/ledger_request.hpp"
#include "net/proxy/route_guard.hpp"
#include "net/proxy/settings.hpp"
#include "net/sites/site_loader.hpp"

#include <random>

namespace troupe::net {

class access_log;
class authenticator;
class tracer;

struct server_config {
  router_settings router;
  client_limits clients;
  std::shared_ptr<std::vector<dispatch::traffic_meter>> meters; ///< One for each I/O thread.
  std::string admin_token;
  std::shared_ptr<const dispatch::published<dispatch::route_table>> routes;

  /// Opens a connection to the management API for one request. Empty if it is too busy.
  std::function<file_descriptor(api_caller)> open_api;

  // Each is null unless it is turned on.
  std::shared_ptr<server_identity> public_identity = {};
  std::shared_ptr<server_identity> admin_identity = {};
  std::shared_ptr<authenticator> gate = {};
  std::shared_ptr<access_log> requests_log = {};
  std::shared_ptr<tracer> traces = {};

  io_backend backend = io_backend::epoll;

  std::shared_ptr<open_sockets> load_connections = std::make_shared<open_sockets>();
  /// Turns false if the node can never work again.
  std::shared_ptr<const std::atomic<bool>> is_healthy = std::make_shared<std::atomic<bool>>(true);
  std::shared_ptr<site_loader> sites = {};
  std::shared_ptr<key_servers> signing_keys = std::make_shared<key_servers>();
  std::shared_ptr<rate_limiter> limiter = std::make_shared<rate_limiter>();

  /// Not where others can write Secrets, since that would let them make a token.
  bool takes_api_tokens = false;
  mcp_settings mcp = {};
  redirect_settings redirect = {};

  ledger_handler ledger = {}; ///< Null without a ledger.
  std::shared_ptr<body_budget> ledger_bodies = std::make_shared<body_budget>();
  std::string function_key = {};                 ///< Signs functions' tokens.
  call_service turns = {};                       ///< For clients' calls to keyed functions.
  std::function<std::size_t()> count_turns = {}; ///< Those that are open on this node.
};

/// What the calls on one I/O thread share. No other thread touches it.
struct thread_context {
  thread_context(const server_config& shared, dispatch::traffic_meter& meter)
      : config{shared}, traffic{meter}, routes{*shared.routes},
        idle{*loop, shared.router.round_tripper.max_idle_per_worker, *shared.load_connections},
        guard{*shared.signing_keys, *shared.limiter} {}

  const server_config& config;
  dispatch::traffic_meter& traffic;
  /// Shared, because an actor may still post an answer after the thread has stopped.
  std::shared_ptr<event_loop> loop = std::make_shared<event_loop>(config.backend);
  dispatch::published<dispatch::route_table>::reader routes;
  idle_connections idle;
  route_guard guard;
  std::mt19937_64 random{random_number()}; ///< For request ids, weights and jitter: no secrets.
  bool is_leaving = false;                 ///< Each answer closes its connection.
  std::optional<duration> idle_grace; ///< Set while draining, when idle connections are closed too.
  bool has_successor = false; ///< Another process serves the listeners, so the node is not ending.

  // Scratch space for matching.
  request_path path;
  std::vector<path_template::variable> variables;
};

enum class listener_kind : std::uint8_t {
  routes,
  ingress, ///< As `routes`, but only for routes that have an Ingress.
  admin,
  mcp,
  functions, ///< For workers, which call each other and the ledger.
  redirect,  ///< Plain HTTP beside `routes` with TLS.
};

/// Where a request came in.
struct caller {
  std::string address;
  listener_kind by = listener_kind::routes;
  bool is_trusted_proxy = false;
  bool is_secure = false;

  [[nodiscard]] bool is_admin() const { return by == listener_kind::admin; }
  /// Whether `Authorization` holds one of the node's own tokens, so that it may be told causes.
  [[nodiscard]] bool is_insider() const { return is_admin() || by == listener_kind::functions; }
};

} // namespace troupe::net
