#include "k8s/launcher/launcher.hpp"

#include "base/digest.hpp"
#include "k8s/client/reconciler.hpp"
#include "k8s/launcher/build.hpp"
#include "k8s/launcher/network_policies.hpp"
#include "k8s/launcher/pod_calls.hpp"
#include "k8s/launcher/pod_logs.hpp"
#include "k8s/launcher/pod_table.hpp"
#include "k8s/launcher/pod_usage.hpp"
#include "k8s/launcher/volumes.hpp"
#include "messages/protocols/background.hpp"
#include "messages/protocols/hosting.hpp"
#include "workers/open_builds.hpp"

#include <spdlog/spdlog.h>

namespace troupe::k8s {

// What the launcher's threads tell it.
struct pods_seen {
  std::string ns;
  bool is_complete = false;
  std::vector<std::pair<pod_view, bool>> pods; ///< Each with whether it still exists.
};

struct deployment_seen {
  object_key key;
  std::optional<failure> refusal;
};

} // namespace troupe::k8s

TROUPE_LOCAL_MESSAGE(k8s::pods_seen)
TROUPE_LOCAL_MESSAGE(k8s::deployment_seen)

namespace troupe::k8s {

namespace {

/// A cluster may have CPU elsewhere, so only throughput, which routers see, limits a function. The
/// pause paces its growth.
constexpr duration measure_time = 100ms;

/// Many clusters have no metrics API, and should not be asked for it at each view of a function.
constexpr duration metrics_pause = 1min;

object_key pool_of(const object_key& deployment) {
  return {deployment.ns, deployment.name.substr(deployment.name.rfind('-') + 1)};
}

class launcher_state {
public:
  using handle = launcher_actor::extend<caf::reacts_to<pods_seen>, caf::reacts_to<deployment_seen>,
                                        caf::reacts_to<continuation>, caf::reacts_to<wake_up>>;
  static constexpr const char* name = "launcher";

  launcher_state(handle::pointer self, const api_client& api, launcher_settings settings)
      : self_{self}, api_{api.until(stop_)}, settings_{std::move(settings)},
        calls_{api, settings_.revision_key, settings_.archives, settings_.term_number},
        unlisted_{settings_.ours.namespaces.begin(), settings_.ours.namespaces.end()},
        deployments_{api,
                     {"/apis/apps/v1", "deployments", {}, settings_.ours.selector()},
                     settings_.ours.namespaces,
                     [me = handle{self}](const object_key& key, const auto& refusal) {
                       caf::anon_send(me, deployment_seen{key, refusal});
                     }},
        background_{executor_of(handle{self}), stop_} {
    settings_.pods.public_key = calls_.public_key();
    if (!settings_.network_policy.empty())
      policies_.emplace(api, settings_.ours, settings_.network_policy);
    for (const auto& ns : settings_.ours.namespaces)
      follow_pods(ns);
  }

  launcher_state(const launcher_state&) = delete;
  launcher_state& operator=(const launcher_state&) = delete;

  ~launcher_state() {
    while (!loads_.empty())
      end_load(worker_id{loads_.begin()->first});
    for (auto& [listener, reply] : adopters_)
      reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) { return describe_self(); },
        [this](const adopt_workers& request) {
          auto reply = self_->make_response_promise<adopted_workers>();
          adopters_.emplace_back(request.listener, reply);
          settle();
          return reply;
        },
        [this](const provision_pool& request) { handle_and_settle(request); },
        [this](const keep_pools& request) { handle_and_settle(request); },
        [this](const load_worker& request) { handle_and_settle(request); },
        [this](const abort_load& request) { handle_and_settle(request); },
        [this](const stop_worker& request) { handle_and_settle(request); },
        [this](const measure_cpu& request) {
          self_->delayed_send(listener_, measure_time, cpu_measured{request.function_uid, false});
        },
        [this](const measure_workers& request) {
          return background_.answer(self_, measuring(request), [](auto&) {});
        },
        [this](const forget_log& request) { handle_and_settle(request); },
        [this](const run_build& order) {
          return background_.answer(
              self_,
              [this, order, limit = builds_.open(order)] {
                return build_in_pod(
                    {api_, calls_, logs_, build_caches_, settings_.pods, settings_.archives}, order,
                    limit);
              },
              [](auto&) {});
        },
        [this](const keep_builds& wanted) {
          builds_.keep(wanted);
          remove_spent_build_pods();
        },
        [this](const forget_build_cache& request) { build_caches_.forget(request.uid); },
        [this](const read_log& request) {
          return background_.answer(
              self_, [this, request] { return logs_.read(api_, request); }, [](auto&) {});
        },
        [this](const pods_seen& event) { handle_and_settle(event); },
        [this](const deployment_seen& event) { handle_and_settle(event); },
        [this](const continuation& task) { handle_and_settle(task); },
        [this](wake_up) {
          timer_.fired(now());
          settle();
        },
    };
  }

private:
  [[nodiscard]] time_point now() const { return self_->clock().now(); }

  template <class Message>
  void handle_and_settle(const Message& message) {
    receive(message);
    settle();
  }

  /// The work for another thread.
  [[nodiscard]] std::function<workers_measured()> measuring(const measure_workers& request) {
    std::string ns;
    for (const auto& [worker, one] : pod_table_.entries())
      if (one.holds && one.holds->function_uid == request.function_uid)
        ns = one.pod.key.ns;
    return [this, ns = std::move(ns), uid = request.function_uid]() -> workers_measured {
      if (ns.empty() || steady_clock::now() < ask_metrics_at_.load())
        return {};
      try {
        return measure_pods(api_, ns, uid);
      } catch (const error& problem) {
        spdlog::debug("cannot read the pods' metrics: {}", problem.what());
        ask_metrics_at_ = steady_clock::now() + metrics_pause;
        return {};
      }
    };
  }

  void follow_pods(const std::string& ns) {
    const auto pass_on = [this, ns, me = handle{self_}](const auto& events, bool is_complete) {
      pods_seen seen{ns, is_complete, {}};
      for (const auto& [happened, pod] : events)
        seen.pods.emplace_back(view_of(parse_json(pod.json), settings_.revision_key),
                               happened != object_event::type::deleted);
      caf::anon_send(me, std::move(seen));
    };
    background_.run(
        [this, ns, pass_on] {
          follow(api_, {"/api/v1", "pods", ns, settings_.ours.selector()}, pass_on);
          return done{};
        },
        [this](const outcome<done>&) { self_->quit(caf::sec::runtime_error); });
  }

  void receive(const provision_pool& request) {
    const auto pool = pool_of(deployment_key(*request.env));
    if (policies_)
      policies_->cover(pool.ns);
    const auto has_new_listener = std::exchange(pools_[pool], request).listener != request.listener;
    pod_table::pool_plan plan{request.size, deployment_key(*request.env).name + '-' + name_suffix_};
    if (!request.env->spec.owner) {
      // The Deployment's pods that are on their way serve the first claims.
      plan.replicas = request.size - request.waiting;
      plan.standalone = request.waiting - std::min(request.waiting, *plan.replicas);
    }
    pod_table_.provision(pool, std::move(plan), has_new_listener);
  }

  void receive(const keep_pools& request) {
    std::set<std::string> hashes;
    for (const auto& id : request.pool_ids)
      hashes.insert(pool_hash(id));
    std::erase_if(pools_, [&](const auto& pool) {
      if (hashes.contains(pool.first.name))
        return false;
      deployments_.drop(deployment_key(*pool.second.env));
      pod_table_.close(pool.first);
      return true;
    });
    deployments_.remove_unless(
        [hashes](const object_key& key) { return hashes.contains(pool_of(key).name); });
    std::set<std::string> namespaces;
    for (const auto& [pool, order] : pools_)
      namespaces.insert(pool.ns);
    if (policies_)
      policies_->keep_only(namespaces);
  }

  void receive(const load_worker& request) { pod_table_.receive(request, now()); }
  void receive(const abort_load& request) { pod_table_.receive(request); }
  void receive(const stop_worker& request) { pod_table_.receive(request); }
  void receive(const forget_log& request) { deleted_.insert(request.uid); }
  void receive(const continuation& task) { task.run(); }

  void receive(const deployment_seen& event) {
    pod_table_.deployment_reported(pool_of(event.key), event.refusal);
  }

  void receive(const pods_seen& event) {
    const auto is_first = unlisted_.erase(event.ns) > 0;
    std::set<std::string> uids;
    for (const auto& [pod, exists] : event.pods) {
      uids.insert(pod.uid);
      if (!pod.build.empty()) {
        note_build_pod(pod, exists && !pod.is_terminating);
        continue;
      }
      pod_table_.observe(pod, is_first);
      if (!exists)
        pod_table_.forget(pod.key);
    }
    if (event.is_complete) {
      pod_table_.keep_only(event.ns, uids);
      keep_only_build_pods(event.ns, uids);
    }
    remove_spent_build_pods();
  }

  /// A pod that went while the watch was broken shows only by its absence from the next list.
  void keep_only_build_pods(const std::string& ns, const std::set<std::string>& uids) {
    std::vector<pod_view> missing;
    for (const auto& [uid, pod] : build_pods_)
      if ((ns.empty() || pod.key.ns == ns) && !uids.contains(uid))
        missing.push_back(pod);
    for (const auto& pod : missing)
      note_build_pod(pod, false);
  }

  void note_build_pod(const pod_view& pod, bool is_alive) {
    if (is_alive) {
      build_pods_[pod.uid] = pod;
    } else {
      build_pods_.erase(pod.uid);
      builds_.stop(pod.build); // Its machine may be gone, and never close our connection.
    }
  }

  void remove_spent_build_pods() {
    std::erase_if(build_pods_, [this](const auto& one) {
      if (!builds_.contains(one.second.build))
        perform(pod_table::delete_pod{one.second, true});
      return !builds_.contains(one.second.build);
    });
  }

  void settle() {
    for (auto& effect : pod_table_.settle(now()))
      std::visit([this](auto& one) { perform(one); }, effect);
    timer_.set(self_, pod_table_.next_deadline(now()));
    if (!adopters_.empty() && unlisted_.empty() && !pod_table_.is_adopting())
      answer_adopters();
    // A deleted function's log is dropped only after its last pod, whose output would recreate it.
    std::erase_if(deleted_, [this](const std::string& uid) {
      for (const auto& [worker, one] : pod_table_.entries())
        if (one.holds && one.holds->function_uid == uid)
          return false;
      logs_.buffer.forget(uid);
      return true;
    });
  }

  void answer_adopters() {
    adopted_workers found;
    for (const auto& [worker, one] : pod_table_.entries())
      if (one.stage == pod_table::phase::loaded)
        found.workers.push_back(one.holds.value());
    for (auto& [listener, reply] : std::exchange(adopters_, {})) {
      listener_ = listener;
      reply.deliver(found);
    }
  }

  void perform(const pod_table::check_pod& order) {
    const auto& pod = order.pod;
    if (pod.loaded)
      logs_.track(pod, pod.loaded->function_uid);
    background_.run(
        [this, pod] { return calls_.check_and_stamp(pod, stop_); },
        [this, pod](const outcome<pod_state>& result) { pod_table_.checked(pod, result, now()); });
  }

  void perform(const pod_table::load_pod& order) {
    const auto flag = std::make_shared<stop_flag>();
    loads_[order.pod.key.name] = flag;
    const auto& worker = order.pod.key.name;
    background_.run([this, order, flag] { return calls_.claim(order.pod, *order.function, flag); },
                    [this, worker](const outcome<duration>& result) {
                      pod_table_.load_ended(worker, result, now());
                    });
    background_.run(
        [this, order, flag] {
          calls_.relabel(order.pod, *order.function, flag);
          return done{};
        },
        [this, worker](const outcome<done>& result) {
          const auto* why = std::get_if<failure>(&result);
          pod_table_.relabel_ended(worker, why != nullptr ? std::optional{*why} : std::nullopt,
                                   now());
        });
    logs_.track(order.pod, order.function->owner_uid());
  }

  void end_load(const worker_id& worker) {
    if (const auto load = loads_.extract(worker))
      if (const auto flag = load.mapped().lock())
        flag->raise();
  }

  void perform(const pod_table::delete_pod& order) {
    end_load(order.pod.key.name);
    background_.run(
        [this, order] {
          logs_.collect(api_, order.pod);
          if (!order.pod.is_terminating || order.is_unused)
            calls_.remove(order.pod, order.at_once, stop_);
          return done{};
        },
        [key = order.pod.key](const outcome<done>& result) {
          if (const auto* why = std::get_if<failure>(&result))
            spdlog::warn("cannot delete the pod {}: {}", key.text(), why->message);
        });
  }

  void perform(const pod_table::pod_forgotten& event) { logs_.untrack(event.worker); }

  void perform(const pod_table::scale_pool& order) {
    const auto& env = *pools_.at(order.pool).env;
    deployments_.want(deployment_key(env), deployment_of(env, order.replicas, settings_.pods));
  }

  void perform(const pod_table::create_pod& order) {
    background_.run(
        [this, order, env = pools_.at(order.pool).env] {
          for (const auto& claim : volume_claims_of(*env))
            calls_.create("persistentvolumeclaims", order.pool.ns, claim, stop_);
          calls_.create("pods", order.pool.ns, own_pod_of(*env, order.name, settings_.pods), stop_);
          return done{};
        },
        [this, order](const outcome<done>& result) {
          if (const auto* why = std::get_if<failure>(&result))
            pod_table_.creation_failed(order, *why, now());
        });
  }

  void perform(const pod_table::tell_pool& message) {
    const auto pool = pools_.find(message.pool);
    if (pool == pools_.end())
      return;
    // Log the failure here, since the log of a pod that never started is not read.
    if (const auto* trouble = std::get_if<start_failed>(&message.news);
        trouble != nullptr && pool->second.env->spec.owner)
      logs_.buffer.append(pool->second.env->spec.owner->meta.uid, "",
                          "troupe: " + trouble->why.message);
    std::visit([&](const auto& news) { self_->send(pool->second.listener, news); }, message.news);
  }

  void perform(const pod_table::write_note& note) {
    spdlog::warn("pod {}: {}", note.worker, note.text);
    logs_.buffer.append(note.function_uid, note.worker, "troupe: " + note.text);
  }

  template <class Event>
  void perform(const Event& event) {
    if (listener_)
      self_->send(listener_, event);
  }

  [[nodiscard]] description describe_self() const {
    constexpr std::array phase_names{"starting", "starting", "ready",
                                     "loading",  "loaded",   "stopping"};
    boost::json::array workers;
    for (const auto& [worker, one] : pod_table_.entries())
      if (!one.pod.is_terminating)
        workers.push_back(
            boost::json::object{{"name", worker},
                                {"environment", one.pod.key.ns + '/' + one.pod.environment},
                                {"address", one.pod.address},
                                {"phase", phase_names.at(static_cast<std::size_t>(one.stage))}});
    return {{{"workers", std::move(workers)}}, {}};
  }

  handle::pointer self_;
  std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();
  api_client api_;
  launcher_settings settings_;
  pod_calls calls_;
  pod_logs logs_;
  build_caches build_caches_;
  pod_table pod_table_;
  std::set<std::string> unlisted_; ///< Namespaces whose pods we have yet to see.
  std::vector<std::pair<worker_listener, caf::typed_response_promise<adopted_workers>>> adopters_;
  worker_listener listener_;
  std::map<object_key, provision_pool> pools_;
  std::map<worker_id, std::weak_ptr<stop_flag>> loads_; ///< Each lives until its load ends.
  std::set<std::string> deleted_;                       ///< Uids of deleted functions.
  std::map<std::string, pod_view> build_pods_;          ///< By uid.
  std::string name_suffix_ = random_hex(2);             ///< Avoids a predecessor's pod names.
  std::atomic<time_point> ask_metrics_at_;
  wake_up_timer timer_;
  reconciler deployments_;
  std::optional<network_policies> policies_;
  background background_;
  workers::open_builds builds_; ///< Stops builds before `background_` waits for them.
};

} // namespace

launcher_actor spawn_launcher(caf::actor_system& system, api_client api,
                              launcher_settings settings) {
  return spawn_from_state<launcher_state>(system, std::move(api), std::move(settings));
}

} // namespace troupe::k8s
