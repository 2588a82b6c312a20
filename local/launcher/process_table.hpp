#pragma once

#include "local/launcher/start_planner.hpp"
#include "messages/protocols/launcher.hpp"

#include <variant>

namespace troupe::local {

/// How long a runtime may take to listen.
inline constexpr duration start_limit = 2min;
/// How long it may take before its pool shows that as trouble.
inline constexpr duration start_patience = 10s;

/// The local launcher's decisions: which phase each worker is in, and what to do to its process.
class process_table {
public:
  enum class phase : std::uint8_t { starting, ready, loading, loaded, stopping };

  struct entry {
    std::string pool;
    duration grace{};
    phase stage = phase::starting;
    load_worker claim = {};
    endpoint where = {};
    time_point load_began = {};
    time_point deadline = never;            ///< Of loading, or of stopping gently.
    std::optional<std::string> ending = {}; ///< Set if it ended while its load was still under way.
    time_point slow_at = never;             ///< When a start counts as the pool's trouble.
    bool is_reported_slow = false;
  };

  struct load_result {
    endpoint where;
    duration fetch_took{};
  };

  // Effects, beside the messages for listeners. A `load_worker`'s result goes to `load_ended`.
  struct signal_process {
    worker_id worker;
    bool is_kill = false;
  };
  struct tell_pool {
    std::string pool;
    std::variant<worker_ready, start_failed, worker_crashed, worker_gone> news;
  };
  struct log_load_failure {
    load_worker claim;
    std::string message;
  };
  using effect = std::variant<load_worker, signal_process, tell_pool, log_load_failure, forget_log,
                              worker_loaded, load_failed, worker_gone>;

  process_table(std::size_t max_starts, std::size_t max_generic)
      : planner_{max_starts, max_generic} {}

  // From the actors.
  void provision(const environment& env, std::size_t size, bool has_waiting_claims,
                 bool has_new_listener, time_point now);
  void receive(const keep_pools& request, time_point now);
  void receive(const load_worker& request, time_point now);
  void receive(const abort_load& request, time_point now);
  void receive(const stop_worker& request, time_point now);
  void receive(const forget_log& request, time_point /*now*/) { deleted_.insert(request.uid); }

  // From the processes.
  void started(const worker_id& worker, const environment& env, time_point now);
  void start_ended(const worker_id& worker, bool is_ready, time_point now);
  void load_ended(const worker_id& worker, const outcome<load_result>& result, time_point now);
  void process_ended(const worker_id& worker, const std::string& how, time_point now);

  /// Enforces deadlines, and returns the effects gathered since the last `settle`.
  [[nodiscard]] std::vector<effect> settle(time_point now);

  /// The pool to start a worker for now, if any. Report it with `started`, and ask again.
  [[nodiscard]] std::optional<std::string> next_start(time_point now) const {
    return planner_.next(now);
  }
  [[nodiscard]] time_point next_deadline(time_point now) const;

  [[nodiscard]] const std::map<worker_id, entry>& entries() const { return entries_; }
  [[nodiscard]] std::vector<loaded_worker> loaded() const;

private:
  /// Null unless the worker is in that phase.
  [[nodiscard]] entry* find(const worker_id& worker, phase stage);
  void fail_load(entry& one, failure why, time_point now);
  void stop(const worker_id& worker, bool at_once, time_point now);
  void report_trouble(const std::string& pool, time_point now);
  void report_slow_start(entry& one);

  start_planner planner_;
  std::set<std::string> pools_;
  std::map<worker_id, entry> entries_;
  std::set<std::string> deleted_; ///< The uids of functions whose logs are yet to be dropped.
  std::vector<effect> effects_;
};

} // namespace troupe::local
