#include "cli/node.hpp"

#include "api/service.hpp"
#include "cli/node_log.hpp"
#include "cli/seams.hpp"
#include "cli/service_manager.hpp"
#include "net/brokers/driver.hpp"
#include "net/io/sockets.hpp"
#include "net/links/links.hpp"
#include "net/proxy/access_log.hpp"
#include "net/proxy/gatekeeper.hpp"
#include "net/proxy/server.hpp"

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/send.hpp>
#include <malloc.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include <csignal>

namespace troupe::cli {

namespace {

/// After this, a router that has found no pool manager says so, and is ready if it is the only one.
constexpr duration pool_manager_wait = 15s;

/// Blocks SIGTERM and SIGINT in this thread and all later ones, so that they can be waited for.
class stop_signals {
public:
  stop_signals() {
    sigemptyset(&signals_);
    sigaddset(&signals_, SIGTERM);
    sigaddset(&signals_, SIGINT);
    wakers_ = signals_;
    sigaddset(&wakers_, drain_request);
    pthread_sigmask(SIG_BLOCK, &wakers_, nullptr);
    (void)std::signal(SIGPIPE, SIG_IGN);
  }

  /// Ends `wait` without counting as a signal. For any thread.
  static void request_drain() { kill(getpid(), drain_request); }

  void wait() {
    is_first_due_ = TEMP_FAILURE_RETRY(sigwaitinfo(&wakers_, nullptr)) == drain_request;
  }

  /// After a requested drain, the first one asks only for what is happening, and does not count.
  [[nodiscard]] bool arrives_within(duration patience) {
    const auto deadline = steady_clock::now() + patience;
    for (;; patience = std::max(0ns, deadline - steady_clock::now())) {
      const timespec limit{patience / 1s, (patience % 1s).count()};
      const auto has_arrived = sigtimedwait(&signals_, nullptr, &limit) > 0;
      if (!has_arrived || !std::exchange(is_first_due_, false))
        return has_arrived;
    }
  }

private:
  static constexpr int drain_request = SIGUSR1;

  sigset_t signals_{};
  sigset_t wakers_{};
  bool is_first_due_ = false;
};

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

net::file_descriptor open_listener(const std::string& address, const char* flag_name) {
  try {
    return net::listen_on(net::resolve(address).front());
  } catch (const error& problem) {
    throw error{problem.code(), std::string{problem.what()} + "; choose another with " + flag_name};
  }
}

std::shared_ptr<net::access_log> open_access_log(const std::string& path) {
  try {
    return path.empty() ? nullptr : std::make_shared<net::access_log>(path);
  } catch (const error& problem) {
    throw error{problem.code(), std::string{problem.what()} + "; choose another with --access-log"};
  }
}

/// Workers and the store need descriptors too. So clients wait to be accepted, instead of taking
/// all there are and then failing.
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

endpoint way_to(const net::file_descriptor& listener) {
  auto where = net::local_endpoint(listener.get());
  if (where.address == "0.0.0.0" || where.address == "::")
    where.address = where.address == "::" ? "::1" : "127.0.0.1";
  return where;
}

/// The actor system with its supervisor and links. Its destructor ends every actor, and so every
/// worker that is a process.
class running_actors {
public:
  running_actors(const node_settings& settings, actors::node_plan plan)
      : system_{configured(config_, settings)}, plan_{std::move(plan)} {
    if (settings.links)
      links_.emplace(system_, net::resolve(settings.links->listen).front(),
                     [directory = plan_.directory] {
                       return caf::actor_cast<peer_actor>(directory->load()->peers);
                     });
    plan_.links = {[this](const auto& to, const auto& then) { links_.value().dial(to, then); },
                   [this](const auto& request, const auto& then) { door_.serve(request, then); },
                   call_door_.calls()};
    plan_.suppliers.subscribe = std::bind_front(net::subscribe, std::ref(subscriptions_));
    supervisor_ = actors::spawn_supervisor(system_, plan_);
  }

  running_actors(const running_actors&) = delete;
  running_actors& operator=(const running_actors&) = delete;

  ~running_actors() {
    caf::anon_send_exit(supervisor_, caf::exit_reason::user_shutdown);
    system_.await_all_actors_done();
    // Boards hold handles, which must not outlive the system.
    plan_.routes->store({});
  }

  [[nodiscard]] api::node_client client() {
    return {system_, plan_.identity.name,
            [directory = plan_.directory] { return directory->load(); }};
  }

  /// Other nodes can use the service for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> share(api::service& service) {
    door_.open_to(&service);
    return {&door_, [](api::service_door* door) { door->open_to(nullptr); }};
  }

  /// Triggers can call functions for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> share(net::server& server) {
    return call_door_.open_to(server);
  }

private:
  static caf::actor_system_config& configured(caf::actor_system_config& config,
                                              const node_settings& settings) {
    if (settings.links)
      net::links::configure(config, settings.links->keys);
    // Work stealing spins while idle, and starves messages that come from outside the system.
    config.set("scheduler.policy", caf::atom("sharing"));
    config.set("scheduler.max-threads", std::min<std::size_t>(settings.cores, 8));
    config.set("scheduler.max-throughput", std::size_t{256});
    return config;
  }

  caf::actor_system_config config_;
  caf::actor_system system_;
  actors::node_plan plan_;
  std::optional<net::links> links_;
  api::service_door door_;
  net::call_door call_door_;
  net::task_group subscriptions_;
  supervised_actor supervisor_;
};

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

/// Returns whether every call could finish.
bool drain(net::server& server, const api::node_client& node, stop_signals& signals,
           const node_settings& settings) {
  spdlog::info("stopping: waiting up to {} for open calls; a second signal cuts them off",
               format_duration(settings.drain_delay + settings.drain_timeout));
  server.begin_leaving();
  const auto patience = signals.arrives_within(settings.drain_delay) ? 0s : settings.drain_timeout;
  auto triggers = node.retire_triggers();
  server.drain();
  const auto deadline = steady_clock::now() + patience;
  while (server.open_connections() + triggers > 0 && steady_clock::now() < deadline &&
         !signals.arrives_within(10ms))
    triggers = node.retire_triggers(); // Even after none: a standby may become active.
  const auto open = server.open_connections();
  if (open > 0)
    spdlog::warn("cutting off {} open connections", open);
  if (triggers > 0)
    spdlog::warn("cutting off {} triggers, which may repeat a call", triggers);
  return open == 0;
}

} // namespace

void run_node(const node_settings& settings) {
  // Pods need no reaper: they are meant to outlive the node.
  const auto reaper = settings.cluster ? nullptr : std::make_unique<local::reaper>();
  stop_signals signals;
  prepare_process(settings);

  // Whatever can refuse does so here, before an actor or a worker exists.
  const local::data_dir data{settings.data_dir};
  auto public_listener = settings.roles.has(role::router)
                             ? open_listener(settings.listen, "--listen")
                             : net::file_descriptor{};
  auto admin_listener = open_listener(settings.admin_listen, "--admin-listen");
  const auto access_log = open_access_log(settings.access_log);
  const auto is_secure = settings.public_identity != nullptr;
  const auto is_admin_secure = settings.admin_identity != nullptr;
  const local::node_address address{public_listener ? url_of(way_to(public_listener), is_secure)
                                                    : "",
                                    url_of(way_to(admin_listener), is_admin_secure)};
  const auto greeting =
      "serving " +
      (public_listener ? "on " + url_of(net::local_endpoint(public_listener.get()), is_secure)
                       : "no routes") +
      ", with the admin API on " +
      url_of(net::local_endpoint(admin_listener.get()), is_admin_secure) + " and data in " +
      data.root().string();
  auto parts = reaper ? on_one_machine(settings, data, *reaper)
                      : on_a_cluster(settings, data, address.admin_url);
  const auto meters = std::make_shared<std::vector<dispatch::traffic_meter>>(settings.io_threads);
  parts.api.meters = meters;
  parts.api.count_dropped_log_lines = [=] { return access_log ? access_log->dropped_lines() : 0; };
  parts.api.drain_node = stop_signals::request_drain;

  running_actors actors{settings, parts.plan};
  while (!actors.client().await_first_sync(1s))
    if (signals.arrives_within(0s))
      return;

  api::service api{parts.api, actors.client()};
  const auto shared = actors.share(api);
  if (settings.links && settings.roles.has(role::router) &&
      !await_pool_manager(actors.client(), signals))
    return;
  net::server server{{settings.router, within_descriptor_limit(settings.clients), meters,
                      parts.api.admin_token, parts.plan.routes, [&] { return api.open(); },
                      settings.public_identity, settings.admin_identity,
                      settings.auth ? std::make_shared<net::gatekeeper>(*settings.auth) : nullptr,
                      access_log, settings.io_backend, parts.from_loads},
                     std::move(public_listener),
                     std::move(admin_listener)};
  const auto called = actors.share(server);
  data.announce(address);
  spdlog::info("using {} for sockets",
               settings.io_backend == net::io_backend::io_uring ? "io_uring" : "epoll");
  spdlog::info(greeting);

  tell_service_manager("READY=1");
  signals.wait();
  tell_service_manager("STOPPING=1");
  api.end_streams();
  const auto is_drained = drain(server, actors.client(), signals, settings);
  actors.client().say_goodbye(is_drained);
}

} // namespace troupe::cli
