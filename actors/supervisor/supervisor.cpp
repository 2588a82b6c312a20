#include "actors/supervisor/supervisor.hpp"

#include "actors/canary/canary.hpp"
#include "actors/peers/peers.hpp"
#include "actors/pool_manager/pool_manager.hpp"
#include "actors/router/router.hpp"
#include "actors/triggers/triggers.hpp"
#include "actors/watcher/watcher.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

namespace troupe::actors {

namespace {

/// An actor that fails at every start is tried at this pace, not in a busy loop.
constexpr duration min_restart_interval = 250ms;

/// In the order of starting.
enum class post : std::uint8_t {
  store,
  watcher,
  peers,
  membership,
  launcher,
  pool_manager,
  builder,
  router,
  triggers,
  canary,
  ingress
};

constexpr std::array kinds{"store",    "watcher",      "peers",   "membership",
                           "launcher", "pool-manager", "builder", "router",
                           "triggers", "canary",       "ingress"};

/// Those that hold its handle.
std::vector<post> dependents_of(post which) {
  switch (which) {
  case post::store:
    return {post::watcher};
  case post::watcher:
    return {post::pool_manager, post::builder, post::router,
            post::triggers,     post::canary,  post::ingress};
  case post::peers:
    return {post::membership, post::pool_manager, post::router, post::triggers, post::canary};
  case post::launcher:
    return {post::pool_manager, post::builder};
  default:
    return {};
  }
}

class supervisor_state {
public:
  using handle = supervised_actor::extend_with<term_listener>::extend<caf::reacts_to<tick>>;
  static constexpr const char* name = "supervisor";

  supervisor_state(handle::pointer self, node_plan plan) : self_{self}, plan_{std::move(plan)} {
    self_->set_down_handler([this](const caf::down_msg& down) { child_ended(down); });
    directory_.supervisor = handle{self_};
    for (const auto* kind_name : kinds)
      children_.push_back({kind_name, kind_name, 0, {}});
    if (!plan_.spawn_membership)
      pool_term_ = triggers_term_ = 1;
    start_missing();
  }

  supervisor_state(const supervisor_state&) = delete;
  supervisor_state& operator=(const supervisor_state&) = delete;

  ~supervisor_state() {
    plan_.directory->store({});
    for (auto i = kinds.size(); i-- > 0;)
      stop(static_cast<post>(i));
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          description result{{{"node", plan_.identity.name}}, {}};
          std::copy_if(children_.begin(), children_.end(), std::back_inserter(result.children),
                       [](const child_actor& child) { return child.handle != nullptr; });
          return result;
        },
        [this](const term_changed& change) {
          set_term(change.which, change.tenure);
          start_missing();
        },
        [this](tick) {
          alarm_.rang(self_->clock().now());
          start_missing();
        },
    };
  }

private:
  child_actor& child(post which) { return children_.at(static_cast<std::size_t>(which)); }

  [[nodiscard]] bool is_wanted(post which) const {
    switch (which) {
    case post::membership:
      return plan_.spawn_membership != nullptr;
    case post::launcher:
    case post::pool_manager:
    case post::builder:
      return pool_term_ != 0;
    case post::router:
      return plan_.identity.roles.calls_functions();
    case post::triggers:
    case post::canary:
      return triggers_term_ != 0;
    case post::ingress:
      return plan_.spawn_ingress && triggers_term_ != 0;
    default:
      return true;
    }
  }

  supervised_actor spawn(post which) {
    auto& system = self_->system();
    auto& known = directory_;
    switch (which) {
    case post::store:
      return known.store = plan_.spawn_store(system);
    case post::watcher:
      return known.watcher = spawn_watcher(system, known.store, plan_.scope);
    case post::peers:
      return known.peers = spawn_peers(system, plan_.identity, plan_.links);
    case post::membership:
      return plan_.spawn_membership(system, known.peers, handle{self_});
    case post::launcher:
      return known.launcher = plan_.spawn_launcher(system, pool_term_);
    case post::pool_manager: {
      const auto manager = spawn_pool_manager(system, {plan_.limits, known.store, known.watcher,
                                                       known.launcher, known.peers, pool_term_});
      known.pool_manager = manager;
      return manager;
    }
    case post::builder:
      return spawn_builder(
          system, {plan_.builds, plan_.scope.where, known.store, known.watcher, known.launcher});
    case post::router:
      return spawn_router(system, {plan_.identity.name, plan_.routes, known.store, known.watcher,
                                   known.peers, triggers_term_ != 0});
    case post::triggers:
      return known.triggers = spawn_triggers(
                 system,
                 {{way_to_functions(), plan_.suppliers},
                  plan_.broker,
                  [open = plan_.open_positions, tenure = triggers_term_] { return open(tenure); },
                  known.store,
                  known.watcher});
    case post::canary:
      return spawn_canary(system, {plan_.scope.where, known.store, known.watcher, known.peers});
    default:
      return plan_.spawn_ingress(system, known, triggers_term_);
    }
  }

  [[nodiscard]] call_service way_to_functions() const {
    if (plan_.identity.roles.has(role::router))
      return plan_.links.own_router;
    return {[peers = directory_.peers](function_call call, call_service::listener then) {
              caf::anon_send(peers, place_call{std::move(call), std::move(then)});
            },
            [peers = directory_.peers](call_id id) { caf::anon_send(peers, call_withdrawn{id}); }};
  }

  void set_term(role which, term tenure) {
    if (std::exchange(which == role::pool ? pool_term_ : triggers_term_, tenure) == tenure)
      return;
    if (which == role::pool)
      return stop(post::launcher);
    stop(post::triggers);
    stop(post::canary);
    stop(post::ingress);
    stop(post::router); // Its successor writes every trigger's conditions, or none.
  }

  void start_missing() {
    // Two routers must never run at once, so successors wait until their predecessors are gone.
    if (stopping_ > 0)
      return;
    if (self_->clock().now() < next_start_)
      return alarm_.set(self_, next_start_);
    next_start_ = self_->clock().now() + min_restart_interval;
    for (std::size_t i = 0; i < kinds.size(); ++i)
      if (const auto which = static_cast<post>(i); !child(which).handle && is_wanted(which))
        self_->monitor(child(which).handle = spawn(which));
    self_->send(directory_.peers, term_changed{role::triggers, triggers_term_});

    if (pool_term_ == 0) {
      directory_.launcher = nullptr;
      directory_.pool_manager = nullptr;
    }
    if (triggers_term_ == 0)
      directory_.triggers = nullptr;
    directory_.listeners.clear();
    for (const auto which :
         {post::builder, post::pool_manager, post::router, post::triggers, post::canary})
      if (const auto& listener = child(which).handle)
        directory_.listeners.push_back(caf::actor_cast<change_listener>(listener));
    plan_.directory->store(directory_);
  }

  /// With all that depend on it.
  void stop(post first) {
    for (std::vector pending{first}; !pending.empty();) {
      const auto which = pending.back();
      pending.pop_back();
      if (const auto running = std::exchange(child(which).handle, nullptr)) {
        caf::anon_send_exit(running, caf::exit_reason::user_shutdown);
        ++stopping_;
      }
      const auto next = dependents_of(which);
      pending.insert(pending.end(), next.begin(), next.end());
    }
  }

  void child_ended(const caf::down_msg& down) {
    const auto failed = std::find_if(children_.begin(), children_.end(), [&](const auto& one) {
      return one.handle && one.handle.address() == down.source;
    });
    if (failed == children_.end()) {
      --stopping_;
    } else {
      spdlog::warn("restarting the {}: {}", failed->kind, self_->system().render(down.reason));
      ++failed->restarts;
      failed->handle = nullptr;
      stop(static_cast<post>(failed - children_.begin()));
    }
    // Its terms end with it.
    if (plan_.spawn_membership && !child(post::membership).handle) {
      set_term(role::pool, 0);
      set_term(role::triggers, 0);
    }
    start_missing();
  }

  handle::pointer self_;
  node_plan plan_;
  node_directory directory_;
  std::vector<child_actor> children_; ///< By post.
  term pool_term_ = 0;
  term triggers_term_ = 0;
  std::size_t stopping_ = 0;
  time_point next_start_;
  alarm_clock alarm_;
};

} // namespace

supervised_actor spawn_supervisor(caf::actor_system& system, node_plan plan) {
  return spawn_from_state<supervisor_state>(system, std::move(plan));
}

} // namespace troupe::actors
