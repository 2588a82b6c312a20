#pragma once

#include "actors/pool_manager/autoscaler.hpp"
#include "actors/pool_manager/slot_sharing.hpp"
#include "actors/pool_manager/staging.hpp"

namespace troupe::actors {

/// The pool manager's state for one function. It hands each event to the parts that it concerns,
/// and `settle` runs them in order.
class fleet {
public:
  using worker = worker_set::worker;

  explicit fleet(std::string function_uid) : workers_{std::move(function_uid)} {}
  fleet(const fleet&) = delete;
  fleet& operator=(const fleet&) = delete;

  // Events. Each only records; `settle` acts on them.

  /// Null when the function is deleted.
  void set_function(function_ptr next, scheduling_pass& pass);
  void receive(const holdings& report, scheduling_pass& pass);
  void receive(const lookup& request, scheduling_pass& /*pass*/) { sharing_.receive(request); }
  void receive(const lease_returned& message, scheduling_pass& pass) {
    workers_.receive(message, pass);
  }
  void receive(const lease_kept& message, scheduling_pass& pass) {
    workers_.receive(message, pass);
  }
  void receive(const slots_offered& message, scheduling_pass& /*pass*/) {
    sharing_.receive(message);
  }
  void receive(const load_began& event, scheduling_pass& pass) {
    scaler_.load_began(event.claim, pass);
  }
  void receive(const worker_loaded& event, scheduling_pass& pass);
  void receive(const load_failed& event, scheduling_pass& pass);
  void receive(const worker_gone& event, scheduling_pass& pass);
  void receive(const cpu_measured& event, scheduling_pass& pass) { scaler_.receive(event, pass); }

  // As in `worker_set`.
  void mark_unconfirmed(const std::string& router);
  void remove_router(const std::string& router, router_exit disposition, scheduling_pass& pass);

  /// Drops the claims on a pool whose actor has restarted and forgotten them.
  void forget_claims(const std::string& pool_id, scheduling_pass& pass);
  /// Has every worker drained, and lets the next call try a load whatever has failed before.
  void recycle(scheduling_pass& pass);

  void settle(scheduling_pass& pass);

  [[nodiscard]] worker_set& members() { return workers_; }
  [[nodiscard]] const worker_set& members() const { return workers_; }
  [[nodiscard]] const std::vector<worker>& workers() const { return workers_.all(); }
  [[nodiscard]] const function_ptr& function() const { return workers_.function(); }
  /// Why the function's last load failed, if it had no worker then.
  [[nodiscard]] const std::optional<failure>& trouble() const { return trouble_; }
  [[nodiscard]] std::size_t size() const {
    return workers().size() + scaler_.claims() + staging_.claims();
  }
  [[nodiscard]] time_point starved_since() const {
    return std::min(scaler_.starved_since(), staging_.starved_since());
  }
  /// Whether the function has no worker of the current revision, nor one on the way.
  [[nodiscard]] bool is_cold() const { return workers_.serving() + scaler_.claims() == 0; }
  [[nodiscard]] bool has_callers() const { return sharing_.has_lookups(); }
  /// Whether callers or a release wait, and no worker can do anything for them.
  [[nodiscard]] bool needs_first_worker() const {
    return (is_cold() && has_callers()) || staging_.starved_since() != never;
  }
  /// Whether the fleet holds no state, and so can be removed.
  [[nodiscard]] bool is_blank() const;

private:
  void set_trouble(std::optional<failure> trouble, scheduling_pass& pass);
  void report_load(scheduling_pass& pass);

  worker_set workers_;
  load_back_off back_off_;
  slot_sharing sharing_{workers_, back_off_};
  autoscaler scaler_{workers_, back_off_};
  staging staging_{workers_};
  std::optional<failure> trouble_;
  bool has_news_of_load_ = true; ///< The live version's record may say otherwise.
};

} // namespace troupe::actors
