#include "actors/pool_manager/pool_manager.hpp"

#include "actors/last_children.hpp"
#include "actors/pool/pool.hpp"
#include "actors/pool_manager/reports.hpp"
#include "actors/pool_manager/survey.hpp"
#include "actors/restart_policy.hpp"
#include "base/digest.hpp"
#include "base/json.hpp"
#include "base/overloaded.hpp"
#include "messages/protocols/hosting.hpp"

#include <spdlog/spdlog.h>

#include "actors/pool_manager/scaling_adjuster.hpp"
#include <set>

namespace troupe::actors {

namespace {

/// The id of the function's own pool. Empty unless its workers are started for it alone.
std::string own_pool_of(const resolved_function* function) {
  return function != nullptr && function->env && function->env->spec.owner
             ? pool_id_of(*function->env)
             : "";
}

/// The function, and its next version if that is on trial.
std::vector<function_ptr> with_candidate(const function_ptr& function) {
  if (function && function->history && function->history->candidate)
    return {function, function->history->candidate};
  return {function};
}

std::string name_of_pool(const environment& env) {
  return env.spec.owner ? "function/" + env.spec.owner->meta.key.text() : env.meta.key.text();
}

class pool_manager_state {
public:
  using handle = pool_manager_actor::extend_with<worker_listener>::extend<
      caf::reacts_to<load_began>, caf::reacts_to<pool_health>, caf::reacts_to<wake_up>>;
  static constexpr const char* name = "pool-manager";

  pool_manager_state(handle::pointer self, pool_manager_context context)
      : self_{self}, context_{std::move(context)}, machine_{context_.limits, random_number() / 2} {
    self_->set_down_handler([this](const caf::down_msg& down) { restart_pool(down); });
    self_->request(context_.launcher, caf::infinite, adopt_workers{handle{self_}})
        .await(
            [this](const adopted_workers& found) {
              for (const auto& worker : found.workers)
                starts_.adopted(worker, now());
              perform(machine_.adopt(found.workers, now()));
              self_->send(context_.peers,
                          pool_manager_started{handle{self_}, context_.term_number});
            },
            [this](const caf::error& why) { self_->quit(why); });
    self_->send(context_.watcher, subscribe{handle{self_}});
  }

  pool_manager_state(const pool_manager_state&) = delete;
  pool_manager_state& operator=(const pool_manager_state&) = delete;
  ~pool_manager_state() { report_last_children(self_->system(), "pool-manager", describe_self()); }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const changes& batch) { apply(batch); },
        [this](flush) { return first_batch_.pass(self_); },
        [this](const routers_expected& event) { perform(machine_.receive(event, now())); },
        [this](const router_joined& event) { perform(machine_.receive(event, now())); },
        [this](const router_reported& event) { perform(machine_.receive(event, now())); },
        [this](const router_lost& event) { perform(machine_.receive(event, now())); },
        [this](const router_gone& event) { perform(machine_.receive(event, now())); },
        [this](const slots_offered& message) { perform(machine_.receive(message, now())); },
        [this](const holdings& message) { perform(machine_.receive(message, now())); },
        [this](const lookup& message) { perform(machine_.receive(message, now())); },
        [this](const lease_returned& message) { perform(machine_.receive(message, now())); },
        [this](const lease_kept& message) { perform(machine_.receive(message, now())); },
        [this](const load_began& event) { perform(machine_.receive(event, now())); },
        [this](const worker_loaded& event) {
          starts_.receive(event, now(), wall_now());
          perform(machine_.receive(event, now()));
        },
        [this](const load_failed& event) {
          starts_.receive(event, now(), wall_now());
          perform(machine_.receive(event, now()));
        },
        [this](const worker_gone& event) {
          starts_.receive(event, now());
          perform(machine_.receive(event, now()));
        },
        [this](const survey_fleets& wanted) {
          return survey(wanted, machine_, starts_,
                        std::bind_front(&pool_manager_state::trouble_of, this),
                        std::bind_front(&pool_manager_state::pool_trouble_of, this), now());
        },
        [this](adjust_scaling& order) {
          if (const auto changed = adjuster_.replace(std::move(order), machine_.functions());
              !changed.empty())
            perform(machine_.update(changed, now()));
          return done{};
        },
        [this](const recycle_workers& order) { return recycle(order.function); },
        [this](const cpu_measured& event) { perform(machine_.receive(event, now())); },
        [this](const pool_health& health) {
          if (const auto found = pools_.find(health.pool_id); found != pools_.end()) {
            found->second.trouble = health.trouble;
            found->second.is_recalling = false;
            report_health(*found->second.env, health.trouble);
          }
        },
        [this](wake_up) {
          timer_.fired(now());
          restart_due_pools();
          perform(machine_.advance(now()));
        },
    };
  }

private:
  struct pool {
    std::shared_ptr<const environment> env;
    pool_actor handle; ///< Null while it waits to be restarted.
    std::optional<failure> trouble;
    bool is_recalling = false; ///< The stored condition stands until the pool has reported.
    restart_policy restarts;
  };

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  void apply(const changes& batch) {
    std::vector<status_report> reports;
    for (const auto& [key, code] : batch.of<package>(kind::package))
      if (code && (!code->spec.build || code->blocker() != nullptr))
        reports.push_back(status_of(*code));
    for (const auto& [key, env] : batch.of<environment>(kind::environment))
      if (env && env->blocker() != nullptr)
        reports.push_back(status_of(*env, std::nullopt));
      else if (env && !open_pool(env, batch.complete).is_recalling)
        reports.push_back(status_of(*env, pools_.at(pool_id_of(*env)).trouble));

    for (const auto& [key, function] : batch.functions)
      if (const auto old = machine_.function(key);
          old && (!function || function->meta().uid != old->meta().uid)) {
        self_->send(context_.launcher, forget_log{old->meta().uid});
        starts_.forget(old->meta().uid);
      }
    // The same values may now come from another secret, which the next pod must name.
    for (const auto& [key, function] : batch.functions)
      for (const auto& one : with_candidate(function))
        if (pools_.contains(own_pool_of(one.get())))
          open_pool(one->env);
    std::vector<function_ptr> to_report;
    for (const auto& [key, function] : batch.functions)
      if (function && !function->is_pinned() &&
          !has_only_begun_a_build(machine_.function(key).get(), *function))
        to_report.push_back(function);
    const auto outdated = outdated_pools(batch);
    perform(machine_.update(adjuster_.apply(batch.functions), now()));
    for (const auto& function : to_report)
      reports.push_back(status_of(*function, trouble_of(*function)));

    // Last, so that an outdated pool still hears which of its claims were withdrawn.
    if (batch.complete || !outdated.empty())
      close_pools(outdated);
    write(std::move(reports));
    first_batch_.open();
  }

  caf::result<workers_recycled> recycle(const object_key& key) {
    const auto function = machine_.function(key);
    if (!function)
      return to_error({errc::not_found, "there is no function " + key.text()});
    const auto found = machine_.fleets().find(function->meta().uid);
    const auto is_running = [](const fleet::worker& one) {
      return one.stage != fleet::worker::phase::stopping;
    };
    const auto count =
        static_cast<std::size_t>(found == machine_.fleets().end()
                                     ? 0
                                     : std::ranges::count_if(found->second.workers(), is_running));
    spdlog::info("recycling the workers of function {}", key.text());
    perform(machine_.recycle(function->meta().uid, now()));
    if (function->history)
      for (const auto& version : function->history->versions)
        if (const auto pinned =
                machine_.function({key.ns, qualified(key.name, version->meta.key.name)}))
          perform(machine_.recycle(pinned->meta().uid, now()));
    return workers_recycled{count};
  }

  [[nodiscard]] std::optional<failure> trouble_of(const resolved_function& function) const {
    const auto found = machine_.fleets().find(function.meta().uid);
    if (found == machine_.fleets().end())
      return std::nullopt;
    // Workers that are slow to start fail no load, and their pool has no condition of its own.
    if (const auto own = pools_.find(own_pool_of(&function));
        own != pools_.end() && !found->second.trouble() && found->second.workers().empty())
      return own->second.trouble;
    return found->second.trouble();
  }

  [[nodiscard]] std::optional<failure> pool_trouble_of(const resolved_function& function) const {
    const auto found = function.env ? pools_.find(pool_id_of(*function.env)) : pools_.end();
    return found == pools_.end() ? std::nullopt : found->second.trouble;
  }

  void report_health(const environment& env, const std::optional<failure>& trouble) {
    if (!env.spec.owner)
      write({status_of(env, trouble)});
    else if (const auto function = machine_.function(env.spec.owner->meta.key))
      write({status_of(*function, trouble_of(*function))});
  }

  [[nodiscard]] configure_pool config_of(const pool& one) const {
    return {one.env, std::min(one.env->spec.pool_size, context_.limits.max_workers)};
  }

  pool& open_pool(const std::shared_ptr<const environment>& env, bool may_have_failed = false) {
    auto& one = pools_[pool_id_of(*env)];
    one.is_recalling |= may_have_failed && !one.env;
    one.env = env;
    if (one.handle)
      self_->send(one.handle, config_of(one));
    else if (one.restarts.count() == 0)
      launch(one);
    return one;
  }

  void launch(pool& one) {
    one.handle = spawn_pool(self_->system(), config_of(one), context_.launcher, handle{self_},
                            one.trouble, one.is_recalling ? context_.store : store_actor{});
    self_->monitor(one.handle);
  }

  /// Must be called before the scheduler hears of the batch.
  [[nodiscard]] std::set<std::string> outdated_pools(const changes& batch) const {
    std::set<std::string> ids;
    for (const auto& [key, env] : batch.of<environment>(kind::environment))
      for (const auto& [id, one] : pools_)
        if (!one.env->spec.owner && one.env->meta.key == key && one.env != env)
          ids.insert(id);
    for (const auto& [key, function] : batch.functions) {
      for (const auto& one : with_candidate(machine_.function(key)))
        if (auto id = own_pool_of(one.get()); pools_.contains(id))
          ids.insert(std::move(id));
      for (const auto& one : with_candidate(function))
        if (auto id = own_pool_of(one.get()); !id.empty())
          ids.erase(id);
    }
    return ids;
  }

  void close_pools(const std::set<std::string>& ids) {
    for (const auto& id : ids)
      if (const auto closed = pools_.extract(id).mapped().handle)
        self_->send_exit(closed, caf::exit_reason::user_shutdown);
    send_open_pools();
  }

  void send_open_pools() {
    keep_pools open;
    for (const auto& [id, one] : pools_)
      open.pool_ids.insert(id);
    self_->send(context_.launcher, std::move(open));
  }

  void restart_pool(const caf::down_msg& down) {
    for (auto& [id, one] : pools_) {
      if (!one.handle || one.handle.address() != down.source)
        continue;
      spdlog::warn("restarting the pool {}: {}", name_of_pool(*one.env),
                   self_->system().render(down.reason));
      one.handle = nullptr;
      one.restarts.ended(down.reason, now());
      return restart_due_pools();
    }
    // The actor was a pool that we closed. Its last message may have provisioned it again.
    send_open_pools();
  }

  void restart_due_pools() {
    for (auto& [id, one] : pools_) {
      if (one.handle)
        continue;
      if (now() < one.restarts.due()) {
        timer_.set(self_, one.restarts.due());
        continue;
      }
      launch(one);
      perform(machine_.pool_restarted(id, now()));
    }
  }

  void write(std::vector<status_report> reports) {
    if (!reports.empty())
      self_->send(context_.store, write_statuses{std::move(reports)});
  }

  void perform(scheduler::effects effects) {
    const auto to_pool = [this](const std::string& id, auto message) {
      if (const auto found = pools_.find(id); found != pools_.end() && found->second.handle)
        self_->send(found->second.handle, std::move(message));
    };
    const overloaded carry_out{
        [&](claim_worker& claim) {
          // A function's own pool is opened on first use, as most may never need one.
          const auto& env = claim.function->env;
          if (env->spec.owner && !pools_.contains(pool_id_of(*env)))
            open_pool(env);
          starts_.claimed(claim, now());
          to_pool(pool_id_of(*env), claim);
        },
        [&](withdraw_claim& claim) {
          if (claim.is_forgotten)
            starts_.abandoned(claim.cancel.claim);
          to_pool(claim.pool_id, claim.cancel);
        },
        [&](stop_worker& command) { self_->send(context_.launcher, std::move(command)); },
        [&](measure_cpu& command) { self_->send(context_.launcher, std::move(command)); },
        [&](load_health& health) {
          if (!health.function->is_pinned())
            write({status_of(*health.function, health.trouble)});
        },
        [&](load_observed& load) { self_->send(context_.releaser, std::move(load)); },
        [&](wake_at& wake) { timer_.set(self_, wake.when); },
        [&](auto& message) { self_->send(context_.peers, std::move(message)); },
    };
    for (auto& effect : effects)
      std::visit(carry_out, effect);
  }

  [[nodiscard]] description describe_self() const {
    const auto& awaited = machine_.awaited();
    description result{{{"term", context_.term_number},
                        {"awaitedRouters", json::array(awaited.begin(), awaited.end())},
                        {"maxWorkers", context_.limits.max_workers},
                        {"workers", describe_workers(machine_)}},
                       {}};
    for (const auto& [id, one] : pools_)
      if (one.handle)
        result.children.push_back(
            {"pool", name_of_pool(*one.env), one.restarts.count(), one.handle});
    return result;
  }

  handle::pointer self_;
  pool_manager_context context_;
  scheduler machine_;
  scaling_adjuster adjuster_;
  start_stats starts_;
  wake_up_timer timer_;
  first_batch_gate first_batch_;
  std::map<std::string, pool> pools_; ///< By pool id.
};

} // namespace

pool_manager_actor spawn_pool_manager(caf::actor_system& system, pool_manager_context context) {
  return spawn_from_state<pool_manager_state>(system, std::move(context));
}

} // namespace troupe::actors
