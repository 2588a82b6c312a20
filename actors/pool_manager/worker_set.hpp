#pragma once

#include "actors/pool_manager/scheduling.hpp"
#include "messages/nodes.hpp"

namespace troupe::actors {

/// One function's loaded workers, and which routers hold their slots.
class worker_set {
public:
  /// One router's part of a worker.
  struct share {
    lease_id id = 0;
    std::string router;
    std::uint32_t slots = 0;   ///< An upper bound on the holder's count.
    std::uint32_t leaving = 0; ///< The part of `slots` that we have asked back.
    bool is_confirmed = true;  ///< Reported since its router last joined.
  };

  struct worker {
    enum class phase : std::uint8_t {
      open,
      recalled_if_idle,
      draining, ///< It is stopped once it has no share.
      stopping,
    };

    loaded_worker loaded;
    time_point last_used; ///< A lower bound: routers do not report calls.
    phase stage = phase::open;
    std::vector<share> shares = {};
    time_point ask_after = {}; ///< Keeps us from pestering the holders of a busy worker.

    /// For an adopted worker, until we know all its holders: how many slots they have reported.
    std::optional<std::uint32_t> reported = {};
    /// Set for an adopted worker while a router has yet to report. If `requestsPerPod` was lowered,
    /// that router may have calls in the worker although the reported slots add up.
    bool may_have_unknown_calls = false;
    bool is_new = false; ///< Never leased.
    bool is_broken = false;
    bool may_be_spent = false;             ///< We may have missed the news of a call.
    std::set<std::string> offered_to = {}; ///< The routers that got slots of it unasked.

    [[nodiscard]] bool is_kept() const {
      return stage == phase::open || stage == phase::recalled_if_idle;
    }
    [[nodiscard]] bool is_leaving() const { return stage != phase::open; }
    [[nodiscard]] bool is_reachable(const scheduling_pass& pass) const;
    [[nodiscard]] std::uint32_t leased() const;
  };

  explicit worker_set(std::string function_uid) : uid_{std::move(function_uid)} {}

  /// Null when the function is deleted.
  void set_function(function_ptr function) { function_ = std::move(function); }

  /// Workers of this revision are kept, though nobody may use them yet. Empty for none.
  void set_staged(std::string revision, const scheduling_pass& pass);

  void add(const loaded_worker& fresh, scheduling_pass& pass);
  void adopt(const loaded_worker& running, scheduling_pass& pass);
  /// Returns whether the worker ended unasked while it had the current revision.
  bool remove(const worker_id& gone, scheduling_pass& pass);

  void receive(const holdings& report, scheduling_pass& pass);
  void receive(const lease_returned& message, scheduling_pass& pass);
  void receive(const lease_kept& message, scheduling_pass& pass);

  /// Messages to or from the router may have been lost. Its shares stand until it reports.
  void mark_unconfirmed(const std::string& router);
  void drop_unconfirmed(const std::string& router, scheduling_pass& pass);
  /// A router that was not drained may have left calls running, so the workers it had leased are
  /// replaced.
  void remove_router(const std::string& router, router_exit disposition, scheduling_pass& pass);
  /// For when every router has reported or gone. If a router may yet come back with its leases, the
  /// workers that it could hold are replaced.
  void end_adoption(bool has_missed_reports, scheduling_pass& pass);

  /// Returns whether an adopted worker may still have holders that we do not know.
  [[nodiscard]] bool review_adopted(scheduling_pass& pass);

  /// Has a worker drained and stopped; with a positive `if_idle_for`, only if it is that idle.
  void retire(worker& victim, duration if_idle_for, scheduling_pass& pass);
  /// Retires a worker outright, unless it is already draining or stopping.
  void drain(worker& one, scheduling_pass& pass);
  void stop_drained(scheduling_pass& pass);

  [[nodiscard]] const std::string& uid() const { return uid_; }
  [[nodiscard]] const function_ptr& function() const { return function_; }
  [[nodiscard]] std::vector<worker>& all() { return workers_; }
  [[nodiscard]] const std::vector<worker>& all() const { return workers_; }
  [[nodiscard]] time_point adopted_at() const { return adopted_at_; }

  [[nodiscard]] bool is_current(const std::string& revision) const;
  [[nodiscard]] bool is_staged(const worker& one) const {
    return !staged_.empty() && one.loaded.revision == staged_;
  }
  [[nodiscard]] bool is_lendable(const worker& one) const;
  /// Whether stopping the worker would only make us start another.
  [[nodiscard]] bool is_needed_for_minimum(const worker& one) const;
  [[nodiscard]] std::uint32_t slots_per_worker() const;
  [[nodiscard]] std::size_t min_workers() const;
  /// The workers of the current revision that are not stopping.
  [[nodiscard]] std::size_t serving() const;
  /// The workers of the current revision that have not been recalled.
  [[nodiscard]] std::size_t staying() const;

private:
  [[nodiscard]] bool is_accounted_for(const worker& one) const;
  [[nodiscard]] std::pair<worker*, share*> find_lease(const std::string& router, lease_id id);
  void note_report(worker& one, const holdings& report, scheduling_pass& pass);

  std::string uid_;
  function_ptr function_;
  std::string staged_;
  std::vector<worker> workers_;
  time_point adopted_at_;
};

} // namespace troupe::actors
