#include "local/launcher/launcher.hpp"

#include "local/launcher/build.hpp"
#include "local/launcher/cpu_probe.hpp"
#include "local/launcher/process_table.hpp"
#include "local/launcher/usage_meter.hpp"
#include "local/launcher/worker.hpp"
#include "messages/protocols/background.hpp"
#include "messages/protocols/hosting.hpp"
#include "workers/open_builds.hpp"

#include <boost/json/array.hpp>
#include <spdlog/spdlog.h>

namespace troupe::local {

namespace {

class launcher_state {
public:
  using handle = launcher_actor::extend<caf::reacts_to<continuation>, caf::reacts_to<wake_up>>;
  static constexpr const char* name = "launcher";

  launcher_state(handle::pointer self, std::shared_ptr<host> machine)
      : self_{self}, host_{std::move(machine)},
        table_{host_->settings.max_starts, host_->settings.max_generic},
        background_{executor_of(handle{self}), std::make_shared<stop_flag>()} {}

  launcher_state(const launcher_state&) = delete;
  launcher_state& operator=(const launcher_state&) = delete;

  ~launcher_state() {
    for (const auto& [id, process] : processes_)
      process->kill();
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const adopt_workers& request) {
          listener_ = request.listener;
          return adopted_workers{table_.loaded()};
        },
        [this](const provision_pool& request) {
          auto& pool = pools_[pool_id_of(*request.env)];
          table_.provision(*request.env, request.size, request.waiting > 0,
                           pool.listener != request.listener, now());
          pool = request;
          settle();
        },
        [this](const keep_pools& request) {
          std::erase_if(pools_,
                        [&](const auto& pool) { return !request.pool_ids.contains(pool.first); });
          pass_on(request);
        },
        [this](const load_worker& request) { pass_on(request); },
        [this](const abort_load& request) { pass_on(request); },
        [this](const stop_worker& request) { pass_on(request); },
        [this](const forget_log& request) { pass_on(request); },
        [this](const measure_cpu& request) { measure(request); },
        [this](const measure_workers& request) {
          return background_.answer(self_, measuring(request), [](auto&) {});
        },
        [this](const run_build& order) {
          return background_.answer(
              self_,
              [this, order, limit = builds_.open(order)] {
                return build_in_process(*host_, order, limit);
              },
              [](auto&) {});
        },
        [this](const keep_builds& wanted) { builds_.keep(wanted); },
        [this](const forget_build_cache& request) {
          background_.run(
              [folder = host_->settings.build_caches_dir / request.uid] {
                remove_tree(folder);
                return done{};
              },
              [](const outcome<done>&) {});
        },
        [this](const read_log& request) {
          return background_.answer(
              self_, [this, request] { return host_->logs.read(request); }, [](auto&) {});
        },
        [this](continuation& next) {
          next.run();
          settle();
        },
        [this](wake_up) {
          timer_.fired(now());
          settle();
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  template <class Message>
  void pass_on(const Message& message) {
    table_.receive(message, now());
    settle();
  }

  void settle() {
    const auto moment = now();
    for (auto& effect : table_.settle(moment))
      std::visit([this](auto& one) { this->perform(one); }, effect);
    while (const auto pool = table_.next_start(moment))
      start(pools_.at(*pool).env);
    timer_.set(self_, table_.next_deadline(moment));
  }

  void start(const std::shared_ptr<const environment>& env) {
    const auto process = std::make_shared<worker>(*host_, env);
    const auto id = process->id();
    processes_[id] = process;
    meters_[id] = std::make_shared<usage_meter>();
    table_.started(id, *env, now());
    const auto has_thread =
        background_.run([process] { return process->run(); },
                        [this, id](const outcome<std::string>& how) {
                          const auto* why = std::get_if<failure>(&how);
                          process_ended(id, why != nullptr ? "could not start: " + why->message
                                                           : std::get<std::string>(how));
                        });
    if (has_thread)
      background_.run([process] { return process->await_ready(steady_clock::now() + start_limit); },
                      [this, id](const outcome<bool>& is_ready) {
                        table_.start_ended(id, is_ready == outcome<bool>{true}, now());
                      });
  }

  void process_ended(const worker_id& id, const std::string& how) {
    const auto was_asked_to = table_.entries().at(id).stage == process_table::phase::stopping;
    spdlog::log(was_asked_to ? spdlog::level::debug : spdlog::level::warn, "worker {} {}", id, how);
    processes_.erase(id);
    meters_.erase(id);
    table_.process_ended(id, how, now());
  }

  void measure(const measure_cpu& request) {
    std::vector<pid_t> pids;
    for (const auto& id : request.workers)
      if (const auto found = processes_.find(id); found != processes_.end())
        pids.push_back(found->second->outer_process());
    background_.run([pids] { return is_cpu_saturated_by(pids); },
                    [this, uid = request.function_uid](const outcome<bool>& is_saturated) {
                      perform(cpu_measured{uid, is_saturated != outcome<bool>{false}});
                    });
  }

  /// The work for another thread.
  [[nodiscard]] std::function<workers_measured()> measuring(const measure_workers& request) const {
    std::map<std::shared_ptr<worker>, std::shared_ptr<usage_meter>> chosen;
    for (const auto& [id, process] : processes_)
      if (const auto& function = table_.entries().at(id).claim.function;
          function && function->meta().uid == request.function_uid)
        chosen[process] = meters_.at(id);
    return [chosen = std::move(chosen), has_own_tmp = host_->has_namespaces()] {
      workers_measured result;
      for (const auto& [process, meter] : chosen)
        if (const auto pid = process->outer_process(); pid != 0)
          result.workers[process->id()] = meter->measure(pid, has_own_tmp);
      return result;
    };
  }

  void perform(const load_worker& order) {
    background_.run(
        [process = processes_.at(order.worker), function = order.function] {
          const auto fetch_took = process->load(*function);
          return process_table::load_result{process->where(), fetch_took};
        },
        [this, id = order.worker](const auto& result) { table_.load_ended(id, result, now()); });
  }

  void perform(const process_table::signal_process& order) {
    if (const auto found = processes_.find(order.worker); found != processes_.end())
      order.is_kill ? found->second->kill() : found->second->terminate();
  }

  void perform(const process_table::tell_pool& message) {
    if (const auto pool = pools_.find(message.pool); pool != pools_.end())
      std::visit([&](const auto& news) { self_->send(pool->second.listener, news); }, message.news);
  }

  void perform(const process_table::log_load_failure& note) {
    const auto& meta = note.claim.function->meta();
    host_->logs.append(meta.uid, note.claim.worker, "troupe: cannot load: " + note.message);
    spdlog::warn("function {} failed to load: {}", meta.key.text(), note.message);
  }

  void perform(const forget_log& order) { host_->logs.forget(order.uid); }

  template <class Event>
  void perform(const Event& event) {
    if (listener_)
      self_->send(listener_, event);
  }

  [[nodiscard]] description describe_self() const {
    constexpr std::array phase_names{"starting", "ready", "loading", "loaded", "stopping"};
    boost::json::array workers;
    for (const auto& [id, process] : processes_) {
      const auto& env = process->env();
      const auto& owner = env.spec.owner;
      workers.push_back(boost::json::object{
          {"name", id},
          {"environment", env.meta.key.text()},
          {"executorType", name_of(owner ? owner->spec.runs_on : executor::poolmgr)},
          {"pid", process->runtime_process()},
          {"phase", phase_names.at(static_cast<std::size_t>(table_.entries().at(id).stage))}});
    }
    return {{{"sandbox", host_->settings.isolation != nullptr},
             {"namespaces", host_->has_namespaces()},
             {"workers", std::move(workers)}},
            {}};
  }

  handle::pointer self_;
  std::shared_ptr<host> host_;
  process_table table_;
  worker_listener listener_;
  std::map<std::string, provision_pool> pools_;
  std::map<worker_id, std::shared_ptr<worker>> processes_;   ///< Until each has ended.
  std::map<worker_id, std::shared_ptr<usage_meter>> meters_; ///< Likewise.
  wake_up_timer timer_;
  // Last, so that builds are stopped, and then threads end before what they use.
  background background_;
  workers::open_builds builds_;
};

} // namespace

launcher_actor spawn_launcher(caf::actor_system& system, std::shared_ptr<host> machine) {
  return spawn_from_state<launcher_state>(system, std::move(machine));
}

} // namespace troupe::local
