#include "local/launcher/launcher.hpp"

#include "local/launcher/build.hpp"
#include "local/launcher/cpu_probe.hpp"
#include "local/launcher/start_planner.hpp"
#include "local/launcher/worker.hpp"
#include "messages/protocols/hosting.hpp"
#include "net/blocking/task_group.hpp"
#include "workers/background.hpp"
#include "workers/open_builds.hpp"

#include <boost/json/array.hpp>
#include <spdlog/spdlog.h>

namespace troupe::local {

// What a worker's threads tell the actor.

struct start_ended {
  worker_id worker;
  bool is_ready = false;
};

struct load_ended {
  worker_id worker;
  std::optional<failure> problem;
  duration fetch_took{};
};

struct process_ended {
  worker_id worker;
  std::string how;
};

} // namespace troupe::local

TROUPE_LOCAL_MESSAGE(local::start_ended)
TROUPE_LOCAL_MESSAGE(local::load_ended)
TROUPE_LOCAL_MESSAGE(local::process_ended)

namespace troupe::local {

namespace {

constexpr duration start_limit = 2min;

/// A worker is stopped only once it has no call, so it needs no more than this to tidy up.
constexpr duration max_grace = 5s;

class launcher_state {
public:
  using handle = launcher_actor::extend<caf::reacts_to<start_ended>, caf::reacts_to<load_ended>,
                                        caf::reacts_to<process_ended>,
                                        caf::reacts_to<workers::task_ended>, caf::reacts_to<tick>>;
  static constexpr const char* name = "launcher";

  launcher_state(handle::pointer self, std::shared_ptr<host> machine)
      : self_{self}, host_{std::move(machine)},
        planner_{host_->settings.max_starts, host_->settings.max_generic},
        background_{handle{self}, std::make_shared<net::stop_flag>()} {}

  launcher_state(const launcher_state&) = delete;
  launcher_state& operator=(const launcher_state&) = delete;

  ~launcher_state() {
    for (const auto& [id, one] : workers_)
      one.process->kill();
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const adopt_workers& request) { return adopt(request); },
        [this](const provision_pool& request) { handle_and_review(request); },
        [this](const keep_pools& request) { handle_and_review(request); },
        [this](const load_worker& request) { handle_and_review(request); },
        [this](const abort_load& request) { handle_and_review(request); },
        [this](const stop_worker& request) { handle_and_review(request); },
        [this](const measure_cpu& request) { measure(request); },
        [this](const forget_log& request) { handle_and_review(request); },
        [this](const run_build& order) {
          return background_.answer(
              self_,
              [this, order, limit = builds_.open(order)] {
                return build_in_process(*host_, order, limit);
              },
              [](auto&) {});
        },
        [this](const keep_builds& wanted) { builds_.keep(wanted); },
        [this](const read_log& request) { return host_->logs.read(request); },
        [this](const workers::task_ended& task) { background_.finish(task); },
        [this](const start_ended& event) { handle_and_review(event); },
        [this](const load_ended& event) { handle_and_review(event); },
        [this](const process_ended& event) { handle_and_review(event); },
        [this](tick) {
          alarm_.rang(now());
          review();
        },
    };
  }

private:
  enum class phase : std::uint8_t { starting, ready, loading, loaded, stopping };

  struct entry {
    std::shared_ptr<worker> process;
    std::string pool;
    duration grace;
    phase stage = phase::starting;
    load_worker claim = {};
    time_point load_began = {};
    time_point deadline = never;            ///< Of loading, or of stopping gently.
    std::optional<std::string> ending = {}; ///< Set if it ended while its load was still under way.
  };

  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  [[nodiscard]] entry* find(const worker_id& id) {
    const auto found = workers_.find(id);
    return found == workers_.end() ? nullptr : &found->second;
  }

  template <class Event>
  void tell_pool(const std::string& pool, Event event) {
    if (const auto found = pools_.find(pool); found != pools_.end())
      self_->send(found->second.listener, std::move(event));
  }

  template <class Event>
  void tell_listener(Event event) {
    if (listener_)
      self_->send(listener_, std::move(event));
  }

  template <class Message>
  void handle_and_review(const Message& message) {
    receive(message);
    review();
  }

  static loaded_worker summary_of(const entry& one) {
    const auto& function = *one.claim.function;
    return {one.process->id(), one.process->where(), function.meta().uid, function.revision};
  }

  adopted_workers adopt(const adopt_workers& request) {
    listener_ = request.listener;
    adopted_workers found;
    for (const auto& [id, one] : workers_)
      if (one.stage == phase::loaded)
        found.workers.push_back(summary_of(one));
    return found;
  }

  void receive(const provision_pool& request) {
    const auto pool = pool_id_of(*request.env);
    if (std::exchange(pools_[pool], request).listener != request.listener)
      for (const auto& [id, one] : workers_)
        if (one.pool == pool && one.stage == phase::ready)
          tell_pool(pool, worker_ready{id});
    planner_.resize(pool, request.size, request.size > request.env->spec.pool_size);
    report_trouble(pool);
    if (request.env->spec.owner && request.size == 0)
      abandon_starts(pool);
  }

  /// Nobody waits for them, and one that never listens would hold its pool's next claim up.
  void abandon_starts(const std::string& pool) {
    for (auto& [id, one] : workers_)
      if (one.pool == pool && one.stage == phase::starting)
        stop(one, true);
    planner_.remove(pool);
  }

  void receive(const keep_pools& request) {
    std::erase_if(pools_, [&](const auto& pool) {
      if (!request.pool_ids.contains(pool.first))
        planner_.remove(pool.first);
      return !request.pool_ids.contains(pool.first);
    });
    for (auto& [id, one] : workers_)
      if (one.stage <= phase::ready && !pools_.contains(one.pool))
        stop(one, true);
  }

  void receive(const load_worker& request) {
    auto* one = find(request.worker);
    if (one == nullptr || one->stage != phase::ready)
      return tell_listener(load_failed{request.claim, {errc::worker_lost, "the worker is gone"}});
    planner_.taken(one->pool, request.worker, now());
    one->stage = phase::loading;
    one->claim = request;
    one->load_began = now();
    one->deadline = one->load_began + request.function->scaling().start_timeout;
    const auto problem =
        try_task([me = handle{self_}, process = one->process, function = request.function] {
          load_ended outcome{process->id(), std::nullopt};
          try {
            outcome.fetch_took = process->load(*function);
          } catch (const std::exception& thrown) {
            outcome.problem = failure_of(thrown);
          }
          caf::anon_send(me, std::move(outcome));
        });
    if (problem)
      fail_load(*one, *problem);
  }

  void receive(const abort_load& request) {
    for (auto& [id, one] : workers_)
      if (one.stage == phase::loading && one.claim.claim == request.claim)
        fail_load(one, {errc::interrupted, "no longer needed"});
  }

  void receive(const stop_worker& request) {
    if (auto* one = find(request.worker); one != nullptr && one->stage != phase::loading)
      stop(*one, request.at_once);
  }

  void receive(const forget_log& request) { deleted_.insert(request.uid); }

  void receive(const start_ended& event) {
    auto* one = find(event.worker);
    if (one == nullptr || one->stage != phase::starting)
      return;
    if (!event.is_ready) {
      // If it is dying anyway, let it finish, and tell us why.
      one->deadline = now() + 1s;
      return;
    }
    one->stage = phase::ready;
    planner_.ready(one->pool, event.worker);
    tell_pool(one->pool, worker_ready{event.worker});
  }

  void receive(const load_ended& event) {
    auto* one = find(event.worker);
    if (one == nullptr || one->stage != phase::loading)
      return;
    if (event.problem)
      return fail_load(*one, *event.problem);
    if (one->ending)
      return fail_load(*one,
                       {errc::load_failed, "right after loading, the worker " + *one->ending});
    one->stage = phase::loaded;
    one->deadline = never;
    tell_listener(worker_loaded{one->claim.claim, summary_of(*one), now() - one->load_began,
                                event.fetch_took});
  }

  void receive(const process_ended& event) {
    auto& one = workers_.at(event.worker);
    spdlog::log(one.stage == phase::stopping ? spdlog::level::debug : spdlog::level::warn,
                "worker {} {}", event.worker, event.how);
    if (one.stage == phase::loading) {
      one.ending = event.how; // The load's own outcome will say more.
      return;
    }
    if (one.claim.function) {
      tell_listener(worker_gone{event.worker});
    } else {
      const auto how = one.stage == phase::starting && one.deadline <= now()
                           ? "did not listen within " + format_duration(start_limit)
                           : event.how;
      planner_.died(one.pool, event.worker, {errc::load_failed, "the runtime " + how}, now());
      tell_pool(one.pool, worker_gone{event.worker});
      report_trouble(one.pool);
    }
    workers_.erase(event.worker);
  }

  void fail_load(entry& one, failure why) {
    if (why.code != errc::interrupted && why.code != errc::worker_lost) {
      why.code = errc::load_failed;
      const auto& meta = one.claim.function->meta();
      host_->logs.append(meta.uid, one.process->id(), "troupe: cannot load: " + why.message);
      spdlog::warn("function {} failed to load: {}", meta.key.text(), why.message);
    }
    tell_listener(load_failed{one.claim.claim, std::move(why), one.process->id(), one.load_began});
    stop(one, true);
  }

  void stop(entry& one, bool at_once) {
    planner_.taken(one.pool, one.process->id(), now());
    one.stage = phase::stopping;
    one.deadline = at_once ? now() : std::min(one.deadline, now() + one.grace);
    if (one.deadline > now())
      one.process->terminate();
  }

  void report_trouble(const std::string& pool) {
    if (auto why = planner_.trouble(pool, now()))
      tell_pool(pool, start_failed{std::move(*why)});
  }

  void start(const std::string& pool) {
    const auto& env = pools_.at(pool).env;
    const auto process = std::make_shared<worker>(*host_, env);
    workers_.emplace(process->id(),
                     entry{process, pool, std::min(env->spec.grace_period, max_grace)});
    planner_.started(pool, process->id(), now());
    const handle me{self_};
    if (const auto problem = try_task([me, process] {
          caf::anon_send(me, process_ended{process->id(), process->run()});
        }))
      return self_->send(me, process_ended{process->id(), "could not start: " + problem->message});
    if (try_task([me, process] {
          caf::anon_send(me, start_ended{process->id(),
                                         process->await_ready(steady_clock::now() + start_limit)});
        }))
      process->kill();
  }

  /// A machine that has no thread to give must cost one start, not every worker.
  std::optional<failure> try_task(std::function<void()> work) {
    try {
      tasks_.run(std::move(work));
      return std::nullopt;
    } catch (const std::system_error& thrown) {
      return failure{errc::internal, std::string{"cannot make a thread: "} + thrown.what()};
    }
  }

  void measure(const measure_cpu& request) {
    std::vector<pid_t> processes;
    for (const auto& id : request.workers)
      if (const auto* one = find(id))
        processes.push_back(one->process->outer_process());
    if (try_task([to = listener_, uid = request.function_uid, processes] {
          caf::anon_send(to, cpu_measured{uid, is_cpu_saturated_by(processes)});
        }))
      tell_listener(cpu_measured{request.function_uid, true});
  }

  /// Enforces deadlines, and starts what the pools lack.
  void review() {
    const auto moment = now();
    for (auto& [id, one] : workers_) {
      if (one.stage == phase::loading && one.deadline <= moment)
        fail_load(one,
                  {errc::load_failed, "loading took longer than the SpecializationTimeout of " +
                                          format_duration(one.deadline - one.load_began)});
      if (one.deadline <= now()) // Not `moment`: failing a load has just set a deadline.
        one.process->kill();
      else
        alarm_.set(self_, one.deadline);
    }
    std::erase_if(workers_, [](const auto& one) {
      return one.second.ending && one.second.stage == phase::stopping;
    });
    forget_deleted_functions();
    while (const auto pool = planner_.next(moment))
      start(*pool);
    alarm_.set(self_, planner_.next_review(moment));
  }

  /// Only after their last worker, whose output would bring the log back.
  void forget_deleted_functions() {
    std::erase_if(deleted_, [this](const std::string& uid) {
      for (const auto& [id, one] : workers_)
        if (one.claim.function && one.claim.function->meta().uid == uid)
          return false;
      host_->logs.forget(uid);
      return true;
    });
  }

  [[nodiscard]] description describe_self() const {
    constexpr std::array phase_names{"starting", "ready", "loading", "loaded", "stopping"};
    boost::json::array workers;
    for (const auto& [id, one] : workers_) {
      const auto& env = one.process->env();
      const auto& owner = env.spec.owner;
      workers.push_back(boost::json::object{
          {"name", id},
          {"environment", env.meta.key.text()},
          {"executorType", name_of(owner ? owner->spec.runs_on : executor::poolmgr)},
          {"pid", one.process->runtime_process()},
          {"phase", phase_names.at(static_cast<std::size_t>(one.stage))}});
    }
    return {{{"sandbox", host_->settings.isolation.has_value()}, {"workers", std::move(workers)}},
            {}};
  }

  handle::pointer self_;
  std::shared_ptr<host> host_;
  start_planner planner_;
  worker_listener listener_;
  std::map<std::string, provision_pool> pools_;
  std::map<worker_id, entry> workers_;
  std::set<std::string> deleted_; ///< Function uids.
  alarm_clock alarm_;
  // Last, so that builds are stopped, and then threads end before what they use.
  net::task_group tasks_;
  workers::background background_;
  workers::open_builds builds_;
};

} // namespace

launcher_actor spawn_launcher(caf::actor_system& system, std::shared_ptr<host> machine) {
  return spawn_from_state<launcher_state>(system, std::move(machine));
}

} // namespace troupe::local
