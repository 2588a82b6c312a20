#pragma once

#include "k8s/launcher/pod_view.hpp"

#include <map>
#include <variant>

namespace troupe::k8s {

/// The pod launcher's decisions: which pods are workers, in which phase, and what to do to each.
class roster {
public:
  enum class phase : std::uint8_t { starting, checking, ready, loading, loaded, stopping };

  struct entry {
    pod_view pod;
    phase stage = phase::starting;
    std::string container = {}; ///< The one that was checked. Any other is another runtime.
    unsigned failed_checks = 0;
    std::optional<start_failed> trouble = {};
    load_worker order = {};
    std::optional<loaded_worker> holds = {}; ///< From its load or adoption on.
    time_point load_began = {};
    duration fetch_took{};
    time_point deadline = never;         ///< Of its load, or of the pause before its next check.
    std::optional<failure> silence = {}; ///< Its load got no answer, and we wait to learn why.
    bool has_code = false;
    bool is_relabelled = false;
    bool is_announced = false; ///< Somebody awaits its `worker_gone`.
    bool is_explained = false; ///< Its function's log says how it ended.
  };

  // Effects, beside the messages for listeners.
  struct check_pod {
    pod_view pod;
  };
  /// Two steps at once, which end in `load_ended` and `relabel_ended`.
  struct load_pod {
    pod_view pod;
    function_ptr function;
  };
  /// Also ends its load, and saves its log.
  struct delete_pod {
    pod_view pod;
    bool at_once = false;
  };
  struct pod_forgotten {
    worker_id worker;
  };
  struct scale_pool {
    object_key pool;
    std::size_t replicas = 0;
  };
  /// In place of `scale_pool`, for a function's own pool. A failure ends in `creation_failed`.
  struct create_pod {
    object_key pool;
    std::string name;
  };
  struct tell_pool {
    object_key pool;
    std::variant<worker_ready, start_failed, worker_gone> news;
  };
  struct write_note {
    std::string function_uid;
    worker_id worker;
    std::string text;
  };
  using effect =
      std::variant<check_pod, load_pod, delete_pod, pod_forgotten, scale_pool, create_pod,
                   tell_pool, write_note, worker_loaded, load_failed, worker_gone>;

  // From the actors.
  /// With `pod_stem`, the start of their names, it is we who make the pool's pods.
  void provision(const object_key& pool, std::size_t size, bool has_new_listener, time_point now,
                 const std::string& pod_stem = {});
  void close(const object_key& pool) { pools_.erase(pool); }
  void receive(const load_worker& order, time_point now);
  void receive(const abort_load& request);
  void receive(const stop_worker& request);

  // From the cluster.
  void observe(pod_view pod, bool may_adopt);
  void forget(const object_key& pod);
  /// Forgets the pods of that namespace, or of all, that are not among these.
  void keep_only(const std::string& ns, const std::set<std::string>& uids);
  void deployment_reported(const object_key& pool, const std::optional<failure>& refusal);

  // The ends of effects.
  void checked(const pod_view& pod, const std::variant<failure, pod_state>& result, time_point now);
  void creation_failed(const create_pod& order, const failure& why, time_point now);
  void relabel_ended(const worker_id& worker, const std::optional<failure>& problem,
                     time_point now);
  /// A success says how long its fetch took.
  void load_ended(const worker_id& worker, const std::variant<failure, duration>& result,
                  time_point now);

  /// Enforces deadlines, and returns what all calls since the last one lead to.
  [[nodiscard]] std::vector<effect> settle(time_point now);
  [[nodiscard]] time_point next_deadline(time_point now) const;

  /// Whether a taken pod that was found running has yet to be adopted or refused.
  [[nodiscard]] bool is_adopting() const;
  [[nodiscard]] const std::map<worker_id, entry>& entries() const { return entries_; }

private:
  struct pool_state {
    std::size_t size = 0;
    std::size_t replicas = 0; ///< As the Deployment was last told.
    bool is_applied = false;
    time_point shrink_at;
    std::optional<failure> refusal;
    std::optional<failure> told_trouble;
    std::string pod_stem;
    std::map<std::string, time_point> ordered; ///< Pods yet to be seen, and until when they count.
  };

  [[nodiscard]] entry* find(const worker_id& worker);
  void review(entry& one, bool may_adopt);
  void review_loaded(entry& one);
  void offer(entry& one, time_point now);
  void check(entry& one);
  void fail_load(entry& one, failure why);
  void stop(entry& one, bool at_once);
  void announce_gone(entry& one);
  void settle_pools(time_point now);
  void supply_own_pods(const object_key& pool, pool_state& state, std::size_t ready,
                       std::vector<entry*> starting, time_point now);

  std::map<worker_id, entry> entries_;
  std::map<object_key, pool_state> pools_;
  time_point adoption_ends_ = never;
  bool has_heard_a_sidecar_ = false;
  std::uint64_t pods_ordered_ = 0;
  std::vector<effect> effects_;
};

} // namespace troupe::k8s
