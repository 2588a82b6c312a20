#pragma once

#include "k8s/launcher/pod_view.hpp"
#include "k8s/launcher/pool_supply.hpp"
#include "messages/protocols/launcher.hpp"

#include <map>
#include <variant>

namespace troupe::k8s {

/// The pod launcher's decisions: which pods are workers, in which phase, and what to do to each.
class pod_table {
public:
  enum class phase : std::uint8_t { starting, checking, ready, loading, loaded, stopping };

  struct entry {
    pod_view pod;
    phase stage = phase::starting;
    std::string container = {}; ///< The id of the checked container. A restart changes it.
    unsigned failed_checks = 0;
    std::optional<start_failed> trouble = {};
    load_worker order = {};
    std::optional<loaded_worker> holds = {}; ///< Set once it is loading or adopted.
    time_point load_began = {};
    duration fetch_took{};
    time_point deadline = never;         ///< Of its load, or of the pause before its next check.
    std::optional<failure> silence = {}; ///< Its load got no answer, and we wait to learn why.
    bool is_unused = false; ///< It is known never to have been claimed, so it can hold no call.
    bool has_code = false;
    bool is_relabelled = false;
    bool is_announced = false; ///< A listener awaits its `worker_gone`.
    bool is_explained = false; ///< Its function's log says how it ended.

    [[nodiscard]] bool is_generic() const {
      return stage == phase::starting || stage == phase::checking || stage == phase::ready;
    }
  };

  // Effects, beside the messages for listeners.
  struct check_pod {
    pod_view pod;
  };
  /// Claims and relabels the pod in parallel. Results go to `load_ended` and `relabel_ended`.
  struct load_pod {
    pod_view pod;
    function_ptr function;
  };
  /// Also cancels the pod's load, and saves its log.
  struct delete_pod {
    pod_view pod;
    bool at_once = false;
    bool is_unused = false; ///< Its grace period is cut short even if it is terminating already.
  };
  struct pod_forgotten {
    worker_id worker;
  };
  struct scale_pool {
    object_key pool;
    std::size_t replicas = 0;
  };
  /// A failure is reported to `creation_failed`.
  struct create_pod {
    object_key pool;
    std::string name;
  };
  struct tell_pool {
    object_key pool;
    std::variant<worker_ready, start_failed, worker_crashed, worker_gone> news;
  };
  struct write_note {
    std::string function_uid;
    worker_id worker;
    std::string text;
  };
  using effect =
      std::variant<check_pod, load_pod, delete_pod, pod_forgotten, scale_pool, create_pod,
                   tell_pool, write_note, worker_loaded, load_failed, worker_gone>;

  using pool_plan = pool_supply::plan;

  // From the actors.
  void provision(const object_key& pool, pool_plan plan, bool has_new_listener);
  void close(const object_key& pool) { pools_.erase(pool); }
  void receive(const load_worker& order, time_point now);
  void receive(const abort_load& request);
  void receive(const stop_worker& request);

  // From the cluster.
  void observe(pod_view pod, bool may_adopt);
  void forget(const object_key& pod);
  /// Forgets the pods in `ns`, or in all namespaces if it is empty, that are not in `uids`.
  void keep_only(const std::string& ns, const std::set<std::string>& uids);
  void deployment_reported(const object_key& pool, const std::optional<failure>& refusal);

  // The results of effects.
  void checked(const pod_view& pod, const outcome<pod_state>& result, time_point now);
  void creation_failed(const create_pod& order, const failure& why, time_point now);
  void relabel_ended(const worker_id& worker, const std::optional<failure>& problem,
                     time_point now);
  /// A successful `result` is the time that fetching the code took.
  void load_ended(const worker_id& worker, const outcome<duration>& result, time_point now);

  /// Enforces deadlines, and returns the effects gathered since the last `settle`.
  [[nodiscard]] std::vector<effect> settle(time_point now);
  [[nodiscard]] time_point next_deadline(time_point now) const;

  /// Whether a taken pod that was found running has yet to be adopted or refused.
  [[nodiscard]] bool is_adopting() const;
  [[nodiscard]] const std::map<worker_id, entry>& entries() const { return entries_; }

private:
  [[nodiscard]] entry* find(const worker_id& worker);
  void review(entry& one, bool may_adopt);
  void review_loaded(entry& one);
  void offer(entry& one, time_point now);
  void check(entry& one);
  void fail_load(entry& one, failure why);
  void stop(entry& one, bool at_once);
  void announce_gone(entry& one);
  void announce_ready(const entry& one);

  void settle_pools(time_point now);

  std::map<worker_id, entry> entries_;
  std::map<object_key, pool_supply> pools_;
  time_point adoption_ends_ = never;
  bool has_heard_a_sidecar_ = false;
  std::uint64_t pods_ordered_ = 0;
  std::vector<effect> effects_;
};

} // namespace troupe::k8s
