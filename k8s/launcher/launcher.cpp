#include "k8s/launcher/launcher.hpp"

#include "k8s/client/keeper.hpp"
#include "k8s/launcher/build.hpp"
#include "k8s/launcher/pod_calls.hpp"
#include "k8s/launcher/pod_logs.hpp"
#include "k8s/launcher/roster.hpp"
#include "messages/digest.hpp"
#include "messages/protocols/hosting.hpp"
#include "workers/background.hpp"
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

using workers::outcome;
using workers::task_ended;

/// A cluster can always find more CPU, so the answer is known. The pause paces a function's growth.
constexpr duration measure_time = 100ms;

object_key pool_of(const object_key& deployment) {
  return {deployment.ns, deployment.name.substr(deployment.name.rfind('-') + 1)};
}

class launcher_state {
public:
  using handle = launcher_actor::extend<caf::reacts_to<pods_seen>, caf::reacts_to<deployment_seen>,
                                        caf::reacts_to<task_ended>, caf::reacts_to<tick>>;
  static constexpr const char* name = "launcher";

  launcher_state(handle::pointer self, const api_client& api, launcher_settings settings)
      : self_{self}, api_{api.until(stop_)}, settings_{std::move(settings)},
        calls_{api, settings_.revision_key, settings_.archives, settings_.tenure},
        unlisted_{settings_.ours.namespaces.begin(), settings_.ours.namespaces.end()},
        deployments_{api,
                     {"/apis/apps/v1", "deployments", {}, settings_.ours.selector()},
                     settings_.ours.namespaces,
                     [me = handle{self}](const object_key& key, const auto& refusal) {
                       caf::anon_send(me, deployment_seen{key, refusal});
                     }},
        background_{handle{self}, stop_} {
    settings_.pods.public_key = calls_.public_key();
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
        [this](const forget_log& request) { handle_and_settle(request); },
        [this](const run_build& order) {
          return background_.answer(
              self_,
              [this, order, limit = builds_.open(order)] {
                return build_in_pod({api_, calls_, logs_, settings_.pods, settings_.archives},
                                    order, limit);
              },
              [](auto&) {});
        },
        [this](const keep_builds& wanted) {
          builds_.keep(wanted);
          remove_spent_build_pods();
        },
        [this](const read_log& request) {
          return background_.answer(
              self_, [this, request] { return logs_.read(api_, request); }, [](auto&) {});
        },
        [this](const pods_seen& event) { handle_and_settle(event); },
        [this](const deployment_seen& event) { handle_and_settle(event); },
        [this](const task_ended& task) { handle_and_settle(task); },
        [this](tick) {
          alarm_.rang(now());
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
    const auto has_new_listener = std::exchange(pools_[pool], request).listener != request.listener;
    roster_.provision(pool, request.size, has_new_listener, now(),
                      request.env->spec.owner ? deployment_key(*request.env).name + '-' + life_
                                              : "");
  }

  void receive(const keep_pools& request) {
    std::set<std::string> hashes;
    for (const auto& id : request.pool_ids)
      hashes.insert(pool_hash(id));
    std::erase_if(pools_, [&](const auto& pool) {
      if (hashes.contains(pool.first.name))
        return false;
      deployments_.drop(deployment_key(*pool.second.env));
      roster_.close(pool.first);
      return true;
    });
    deployments_.remove_unless(
        [hashes](const object_key& key) { return hashes.contains(pool_of(key).name); });
  }

  void receive(const load_worker& request) { roster_.receive(request, now()); }
  void receive(const abort_load& request) { roster_.receive(request); }
  void receive(const stop_worker& request) { roster_.receive(request); }
  void receive(const forget_log& request) { deleted_.insert(request.uid); }
  void receive(const task_ended& task) { background_.finish(task); }

  void receive(const deployment_seen& event) {
    roster_.deployment_reported(pool_of(event.key), event.refusal);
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
      roster_.observe(pod, is_first);
      if (!exists)
        roster_.forget(pod.key);
    }
    if (event.is_complete) {
      roster_.keep_only(event.ns, uids);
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
        perform(roster::delete_pod{one.second, true});
      return !builds_.contains(one.second.build);
    });
  }

  void settle() {
    for (auto& effect : roster_.settle(now()))
      std::visit([this](auto& one) { perform(one); }, effect);
    alarm_.set(self_, roster_.next_deadline(now()));
    if (!adopters_.empty() && unlisted_.empty() && !roster_.is_adopting())
      answer_adopters();
    // Only after their last pod, whose output would bring the log back.
    std::erase_if(deleted_, [this](const std::string& uid) {
      for (const auto& [worker, one] : roster_.entries())
        if (one.holds && one.holds->function_uid == uid)
          return false;
      logs_.book.forget(uid);
      return true;
    });
  }

  void answer_adopters() {
    adopted_workers found;
    for (const auto& [worker, one] : roster_.entries())
      if (one.stage == roster::phase::loaded)
        found.workers.push_back(one.holds.value());
    for (auto& [listener, reply] : std::exchange(adopters_, {})) {
      listener_ = listener;
      reply.deliver(found);
    }
  }

  void perform(const roster::check_pod& order) {
    const auto& pod = order.pod;
    if (pod.loaded)
      logs_.track(pod, pod.loaded->function_uid);
    background_.run(
        [this, pod] { return calls_.check_and_stamp(pod, stop_); },
        [this, pod](const outcome<pod_state>& result) { roster_.checked(pod, result, now()); });
  }

  void perform(const roster::load_pod& order) {
    const auto flag = std::make_shared<net::stop_flag>();
    loads_[order.pod.key.name] = flag;
    const auto& worker = order.pod.key.name;
    background_.run([this, order, flag] { return calls_.claim(order.pod, *order.function, flag); },
                    [this, worker](const outcome<duration>& result) {
                      roster_.load_ended(worker, result, now());
                    });
    background_.run(
        [this, order, flag] {
          calls_.relabel(order.pod, *order.function, flag);
          return done{};
        },
        [this, worker](const outcome<done>& result) {
          const auto* why = std::get_if<failure>(&result);
          roster_.relabel_ended(worker, why != nullptr ? std::optional{*why} : std::nullopt, now());
        });
    logs_.track(order.pod, order.function->meta().uid);
  }

  void end_load(const worker_id& worker) {
    if (const auto load = loads_.extract(worker))
      if (const auto flag = load.mapped().lock())
        flag->raise();
  }

  void perform(const roster::delete_pod& order) {
    end_load(order.pod.key.name);
    background_.run(
        [this, order] {
          logs_.collect(api_, order.pod);
          if (!order.pod.is_terminating)
            calls_.remove(order.pod, order.at_once, stop_);
          return done{};
        },
        [key = order.pod.key](const outcome<done>& result) {
          if (const auto* why = std::get_if<failure>(&result))
            spdlog::warn("cannot delete the pod {}: {}", key.text(), why->message);
        });
  }

  void perform(const roster::pod_forgotten& event) { logs_.untrack(event.worker); }

  void perform(const roster::scale_pool& order) {
    const auto& env = *pools_.at(order.pool).env;
    deployments_.want(deployment_key(env), deployment_of(env, order.replicas, settings_.pods));
  }

  void perform(const roster::create_pod& order) {
    background_.run(
        [this, order, env = pools_.at(order.pool).env] {
          calls_.create(order.pool.ns, own_pod_of(*env, order.name, settings_.pods), stop_);
          return done{};
        },
        [this, order](const outcome<done>& result) {
          if (const auto* why = std::get_if<failure>(&result))
            roster_.creation_failed(order, *why, now());
        });
  }

  void perform(const roster::tell_pool& message) {
    const auto pool = pools_.find(message.pool);
    if (pool == pools_.end())
      return;
    // A pod that never started is not among those whose logs are read.
    if (const auto* trouble = std::get_if<start_failed>(&message.news);
        trouble != nullptr && pool->second.env->spec.owner)
      logs_.book.append(pool->second.env->spec.owner->meta.uid, "",
                        "troupe: " + trouble->why.message);
    std::visit([&](const auto& news) { self_->send(pool->second.listener, news); }, message.news);
  }

  void perform(const roster::write_note& note) {
    spdlog::warn("pod {}: {}", note.worker, note.text);
    logs_.book.append(note.function_uid, note.worker, "troupe: " + note.text);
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
    for (const auto& [worker, one] : roster_.entries())
      if (!one.pod.is_terminating)
        workers.push_back(
            boost::json::object{{"name", worker},
                                {"environment", one.pod.key.ns + '/' + one.pod.environment},
                                {"address", one.pod.address},
                                {"phase", phase_names.at(static_cast<std::size_t>(one.stage))}});
    return {{{"workers", std::move(workers)}}, {}};
  }

  handle::pointer self_;
  std::shared_ptr<net::stop_flag> stop_ = std::make_shared<net::stop_flag>();
  api_client api_;
  launcher_settings settings_;
  pod_calls calls_;
  pod_logs logs_;
  roster roster_;
  std::set<std::string> unlisted_; ///< Namespaces whose pods we have yet to see.
  std::vector<std::pair<worker_listener, caf::typed_response_promise<adopted_workers>>> adopters_;
  worker_listener listener_;
  std::map<object_key, provision_pool> pools_;
  std::map<worker_id, std::weak_ptr<net::stop_flag>> loads_; ///< Each lives as long as its steps.
  std::set<std::string> deleted_;                            ///< Function uids.
  std::map<std::string, pod_view> build_pods_;               ///< By uid.
  std::string life_ = random_hex(2); ///< Keeps our pods' names from a predecessor's.
  alarm_clock alarm_;
  keeper deployments_;
  workers::background background_;
  workers::open_builds builds_; ///< Stops them before `background_` waits for them.
};

} // namespace

launcher_actor spawn_launcher(caf::actor_system& system, api_client api,
                              launcher_settings settings) {
  return spawn_from_state<launcher_state>(system, std::move(api), std::move(settings));
}

} // namespace troupe::k8s
