#include "node/node.hpp"

#include "api/ledger/handler.hpp"
#include "api/service.hpp"
#include "local/disk_reserve.hpp"
#include "net/io/sockets.hpp"
#include "net/proxy/access_log.hpp"
#include "net/proxy/authenticator.hpp"
#include "net/proxy/server.hpp"
#include "net/traces/tracer.hpp"
#include "node/drain.hpp"
#include "node/listeners.hpp"
#include "node/log.hpp"
#include "node/restart_requests.hpp"
#include "node/running_actors.hpp"
#include "node/warm_up.hpp"

#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

namespace troupe::node {

namespace {

/// After this, a router without a pool manager warns, or becomes ready if no other router is.
constexpr duration pool_manager_wait = 15s;

void prepare_process(const node_settings& settings) {
  // Most threads are short-lived, and an arena for each would keep its memory for good.
  mallopt(M_ARENA_MAX, static_cast<int>(settings.io_threads) + 1);
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  open_node_log(settings);
  for (const auto& name : settings.router.ignored)
    spdlog::warn("{} is not supported, and has no effect", name);
}

std::shared_ptr<net::access_log> open_access_log(const std::string& path) {
  try {
    return path.empty() ? nullptr : std::make_shared<net::access_log>(path);
  } catch (const error& problem) {
    throw error{problem.code(), std::string{problem.what()} + "; choose another with --access-log"};
  }
}

/// Lowers `max_connections` to leave file descriptors for workers and the store. Further clients
/// wait to be accepted, instead of using up all descriptors.
net::client_limits within_descriptor_limit(net::client_limits limits) {
  constexpr rlim_t least_reserve = 256;
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0)
    return limits;
  const auto reserve =
      std::min(std::max(files.rlim_cur / 4, least_reserve), files.rlim_cur * 3 / 4);
  const std::size_t room = files.rlim_cur - reserve;
  if (room < limits.max_connections)
    spdlog::info("taking at most {} connections, since the node may open {} files", room,
                 files.rlim_cur);
  limits.max_connections = std::min(limits.max_connections, room);
  return limits;
}

std::string url_of(const endpoint& where, bool is_secure) {
  return (is_secure ? "https://" : "http://") + net::authority_of(where);
}

endpoint as_reached_locally(endpoint where) {
  if (where.address == "0.0.0.0" || where.address == "::")
    where.address = where.address == "::" ? "::1" : "127.0.0.1";
  return where;
}

/// A new router could answer no call without a pool manager, and must not replace one that can.
/// Returns false if a signal came first.
bool await_pool_manager(const api::node_client& node, stop_signals& signals) {
  const auto deadline = steady_clock::now() + pool_manager_wait;
  for (auto has_warned = false; !signals.arrives_within(10ms);) {
    const auto known = node.nodes();
    const auto is_late = steady_clock::now() >= deadline;
    const auto is_needed = std::none_of(known.nodes.begin(), known.nodes.end(), [&](auto& one) {
      return one.is_ready && one.identity.roles.has(role::router) &&
             one.identity.name != node.name();
    });
    if (!known.pool_node.empty() || (is_late && is_needed))
      return true;
    if (is_late && !std::exchange(has_warned, true))
      spdlog::warn("not ready: there is no link to an active pool node; see 'troupe nodes'");
  }
  return false;
}

/// One process of the node, from its start to the end of its last call.
class node_process {
public:
  /// Everything that can fail early does so here, before an actor or a worker exists.
  node_process(const node_settings& settings, stop_signals& signals, std::vector<named_file> passed,
               predecessor* before)
      : settings_{settings}, signals_{signals}, before_{before},
        first_process_{before != nullptr ? before->note().first_process : getpid()},
        // Pods need no reaper: they are meant to outlive the node.
        reaper_{settings.cluster ? nullptr : std::make_unique<local::reaper>()},
        data_{settings.data_dir, before != nullptr ? before->take_lock() : file_descriptor{}},
        listeners_{settings, std::move(passed), before != nullptr},
        access_log_{open_access_log(settings.access_log)},
        traces_{settings.traces ? std::make_shared<net::tracer>(*settings.traces) : nullptr},
        address_{local_url_of(net::listener_kind::routes), local_url_of(net::listener_kind::admin)},
        parts_{reaper_ ? on_one_machine(settings, data_, *reaper_,
                                        local_url_of(net::listener_kind::functions))
                       : on_a_cluster(settings, data_, address_.admin_url)} {
    if (before != nullptr && !before->note().ledger.empty() &&
        before->note().ledger != ledger_place())
      throw error{errc::conflict, "a restart cannot change --ledger, whose calls would be left "
                                  "behind; stop the node and start it"};
    if (settings.acme)
      acme_.emplace(
          *settings.acme, data_.certificates(), settings.public_identity,
          [routes = parts_.plan.routes] { return routes->load()->hosts(); }, data_.own_duty(),
          *reaper_);
    connect_api();
  }

  [[nodiscard]] seams& parts() { return parts_; }

  void run() {
    // Nothing restarts the supervisor, so its death ends the process, which can be restarted.
    running_actors actors{settings_, parts_.plan, parts_.ledger, [this] {
                            *is_healthy_ = false;
                            signals_.request_drain();
                          }};
    const auto node = actors.client();
    if (!await_objects(node))
      return throw_if_dead();
    malloc_trim(0); // Reading every object has left gaps in the heap.

    parts_.api.own_router = actors.own_router();
    parts_.api.ledger = actors.own_ledger();
    parts_.api.turns = &actors.own_turns();
    api::service api{parts_.api, node};
    const auto shared = actors.share(api);
    if (settings_.links && settings_.roles.has(role::router) && !await_pool_manager(node, signals_))
      return throw_if_dead();
    if (before_ != nullptr) {
      warm_up(node, before_->note().warm, data_.own_duty(), signals_);
      node.follow_company();
      if (!await_objects(node))
        return throw_if_dead();
    }
    net::server server{server_config_for(api, actors), listeners_.for_server()};
    const auto called = actors.share(server);
    begin_serving(actors);

    const auto has_successor = serve(actors, server);
    listeners_.close();
    api.end_streams();
    if (has_successor)
      return drain_behind_successor(server, node, signals_, settings_);
    tell_service_manager("STOPPING=1");
    node.announce_leave(drain(server, node, signals_, settings_));
    throw_if_dead();
  }

private:
  [[nodiscard]] bool is_secure(net::listener_kind by) const {
    return by != net::listener_kind::functions &&
           (by == net::listener_kind::admin ? settings_.admin_identity
                                            : settings_.public_identity) != nullptr;
  }

  /// Empty if there is no such listener.
  [[nodiscard]] std::string local_url_of(net::listener_kind by) const {
    const auto where = listeners_.address_of(by);
    return where ? url_of(as_reached_locally(*where), is_secure(by)) : "";
  }

  [[nodiscard]] std::string bound_url_of(net::listener_kind by) const {
    const auto where = listeners_.address_of(by);
    return where ? url_of(*where, is_secure(by)) : "";
  }

  [[nodiscard]] std::string ledger_place() const {
    return parts_.ledger ? parts_.ledger->place : "";
  }

  void connect_api() {
    auto& api = parts_.api;
    if (api.router_url.empty())
      api.router_url = address_.url;
    api.login_path = settings_.auth ? settings_.auth->path : "";
    api.use_encoded_path = settings_.router.use_encoded_path;
    api.meters = meters_;
    api.count_dropped_log_lines = [this] { return access_log_ ? access_log_->dropped_lines() : 0; };
    api.count_dropped_spans = [this] { return traces_ ? traces_->dropped_spans() : 0; };
    api.drain_node = [this] { signals_.request_drain(); };
    if (!settings_.cluster)
      api.restart_node = [this] { return restarts_.ask(); };
    if (acme_)
      api.certificate_problems = [&acme = *acme_] { return acme.problems(); };
  }

  [[nodiscard]] net::server_config server_config_for(api::service& api,
                                                     running_actors& actors) const {
    return {
        .router = settings_.router,
        .clients = within_descriptor_limit(settings_.clients),
        .meters = meters_,
        .admin_token = parts_.api.admin_token,
        .routes = parts_.plan.routes,
        .open_api = std::bind_front(&api::service::open, &api),
        .public_identity = settings_.public_identity,
        .admin_identity = settings_.admin_identity,
        .gate = settings_.auth ? std::make_shared<net::authenticator>(*settings_.auth) : nullptr,
        .requests_log = access_log_,
        .traces = traces_,
        .backend = settings_.io_backend,
        .load_connections = parts_.load_connections,
        .is_healthy = is_healthy_,
        .sites = std::make_shared<net::site_loader>(data_.run(), parts_.unpack_site),
        .takes_api_tokens = !parts_.api.can.hold_foreign_objects,
        .mcp = settings_.mcp,
        .redirect = {listeners_.address_of(net::listener_kind::routes).value_or(endpoint{}).port,
                     acme_ ? acme_->challenges_root() : ""},
        .ledger = api::handler_for(parts_.api.ledger, actors.function_finder()),
        .function_key = parts_.plan.scope.revision_key,
        .turns = actors.own_router(),
        .count_turns = [&actors] { return actors.own_turns().open_turns(); }};
  }

  /// Returns false if a signal came first.
  [[nodiscard]] bool await_objects(const api::node_client& node) {
    while (!node.await_first_sync(1s))
      if (signals_.arrives_within(0s))
        return false;
    return true;
  }

  void begin_serving(running_actors& actors) {
    if (before_ != nullptr) {
      before_->take_over();
      actors.enter(duty::phase::active);
      log_if_fails([&] { end_warm_up(actors.client()); });
      log_if_fails([&] { data_.announce(address_, first_process_); });
    } else {
      data_.announce(address_, first_process_);
    }
    if (!settings_.cluster)
      data_.reserve()->end_start();
    if (acme_)
      acme_->start();
    spdlog::info("using {} for sockets",
                 settings_.io_backend == net::io_backend::io_uring ? "io_uring" : "epoll");
    if (parts_.ledger)
      spdlog::info("the ledger is {}", ledger_place());
    if (const auto url = bound_url_of(net::listener_kind::mcp); !url.empty())
      spdlog::info("the MCP server is at {}/mcp", url);
    if (const auto where = listeners_.address_of(net::listener_kind::redirect))
      spdlog::info("redirecting from {}", url_of(*where, false));
    const auto url = bound_url_of(net::listener_kind::routes);
    spdlog::info("serving {}, with the admin API on {} and data in {}",
                 url.empty() ? "no routes" : "on " + url, bound_url_of(net::listener_kind::admin),
                 data_.root().string());
    listeners_.leave_with_service_manager();
    tell_service_manager("READY=1");
  }

  /// Returns true once a successor serves, and false once a stop is asked for.
  [[nodiscard]] bool serve(running_actors& actors, net::server& server) {
    for (; !signals_.is_stopping(); signals_.wait()) {
      if (!restarts_.is_asked())
        continue;
      auto result = attempt([&] { return hand_over(actors, server); });
      if (auto* why = std::get_if<failure>(&result)) {
        why->message = "the node was not restarted: " + why->message;
        why->code = errc::unavailable;
        spdlog::warn("{}", why->message);
        data_.remove_abandoned_runs();
      }
      restarts_.answer(result);
      if (std::holds_alternative<pid_t>(result))
        return true;
      if (signals_.is_stopping())
        break;
    }
    restarts_.answer(failure{errc::unavailable, "the node is stopping"}, true);
    return false;
  }

  /// If it throws, nothing has changed.
  [[nodiscard]] pid_t hand_over(running_actors& actors, net::server& server) {
    const auto node = actors.client();
    spdlog::info("restarting");
    const auto claims = actors.own_turns().expect_company();
    successor next{
        data_, listeners_.for_successor(), {first_process_, list_warm(node), ledger_place()}};
    next.await_serving(signals_);

    // It has clients now, so there is no way back.
    log_if_fails([&] { node.follow_company(); });
    server.hand_over();
    actors.enter(duty::phase::leaving);
    (void)node.retire_triggers();
    next.give_duty();
    log_if_fails([&] { shed_workers(node); });
    spdlog::info("process {} serves now, and process {} waits up to {} for its open calls",
                 next.id(), getpid(), format_duration(settings_.restart_timeout));
    return next.id();
  }

  /// For what is not worth ending a process that serves.
  static void log_if_fails(const std::function<void()>& work) {
    try {
      work();
    } catch (const std::exception& thrown) {
      spdlog::warn("the restart goes on, though a step has failed: {}", thrown.what());
    }
  }

  void throw_if_dead() const {
    if (!*is_healthy_)
      throw error{errc::internal, "the node's supervisor has died, so the node ends"};
  }

  const node_settings& settings_;
  stop_signals& signals_;
  predecessor* before_; ///< Null in the node's first process.
  pid_t first_process_;
  std::unique_ptr<local::reaper> reaper_;
  local::data_dir data_;
  listeners listeners_;
  std::shared_ptr<net::access_log> access_log_;
  std::shared_ptr<net::tracer> traces_;
  local::node_address address_;
  seams parts_;
  std::optional<local::acme_client> acme_;
  restart_requests restarts_{signals_};
  std::shared_ptr<std::vector<dispatch::traffic_meter>> meters_ =
      std::make_shared<std::vector<dispatch::traffic_meter>>(settings_.io_threads);
  std::shared_ptr<std::atomic<bool>> is_healthy_ = std::make_shared<std::atomic<bool>>(true);
};

} // namespace

void run_node(const std::function<node_settings()>& read_settings,
              const std::function<void(seams&)>& adjust) {
  auto passed = take_passed_files();
  auto before = predecessor::find(passed);
  stop_signals signals;
  try {
    const auto settings = read_settings();
    prepare_process(settings);
    node_process process{settings, signals, std::move(passed), before ? &*before : nullptr};
    if (adjust)
      adjust(process.parts());
    process.run();
  } catch (const std::exception& thrown) {
    if (before)
      before->report_failure(thrown.what());
    throw;
  }
  malloc_trim(0);
  signals.outlast_successors();
}

} // namespace troupe::node
