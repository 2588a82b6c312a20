#pragma once

#include "actors/pool/claims.hpp"
#include "actors/wake_at.hpp"

#include <map>
#include <set>
#include <variant>

namespace troupe::actors {

/// A `cancel_claim`, and the pool to send it to.
struct withdraw_claim {
  std::string pool_id;
  cancel_claim cancel;
};

/// The function's loads began to fail, or ceased to.
struct load_health {
  function_ptr function;
  std::optional<failure> trouble;
};

using scheduling_effect =
    std::variant<claim_worker, withdraw_claim, stop_worker, measure_cpu, holdings_noted,
                 lookup_answered, lookup_failed, lease_recalled, lease_resized, slots_wanted,
                 load_health, wake_at>;

/// What the fleets of a pool manager share while one event is handled.
struct turn {
  time_point now;
  std::size_t cores = 1;
  std::size_t room = 0;         ///< How many more workers the node may have.
  std::uint64_t last_id = 0;    ///< Of claims and leases.
  std::set<std::string> joined; ///< The routers that can hear us.
  time_point due = never;       ///< When the fleet that is being settled needs its next turn.
  std::vector<scheduling_effect> effects;

  void emit(scheduling_effect effect) { effects.push_back(std::move(effect)); }
  void wake_by(time_point when) { due = std::min(due, when); }
};

/// One function's loaded workers: who holds their slots, and when to start or stop one.
class fleet {
public:
  /// One router's part of a worker.
  struct share {
    lease_id id = 0;
    std::string router;
    std::uint32_t slots = 0;   ///< The holder never has more, whatever is on its way.
    std::uint32_t leaving = 0; ///< Those of them that we have taken away.
    bool is_confirmed = true;  ///< Since its router last joined.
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

    /// For one that was adopted, until we know all its holders: how many slots they have reported.
    std::optional<std::uint32_t> reported = {};
    bool is_new = false; ///< Never leased.
    bool is_broken = false;
    bool may_be_spent = false;             ///< We may have missed the news of a call.
    std::set<std::string> offered_to = {}; ///< The routers that got slots of it unasked.

    [[nodiscard]] bool is_leaving() const { return stage != phase::open; }
    [[nodiscard]] bool is_in_reach(const turn& t) const;
    [[nodiscard]] std::uint32_t leased() const;
  };

  explicit fleet(std::string function_uid) : uid_{std::move(function_uid)} {}

  // Events. Each only records; `settle` draws the consequences.

  /// Null when the function is deleted.
  void set_function(function_ptr function, turn& t);
  void adopt(const loaded_worker& running, turn& t);
  void receive(const holdings& report, turn& t);
  void receive(const lookup& request, turn& t);
  void receive(const lease_returned& message, turn& t);
  void receive(const lease_kept& message, turn& t);
  void receive(const slots_offered& message, turn& t);
  void receive(const worker_loaded& event, turn& t);
  void receive(const load_failed& event, turn& t);
  void receive(const worker_gone& event, turn& t);
  void receive(const cpu_measured& event, turn& t);

  /// Messages between us and that router may have been lost. Its shares stand until it reports.
  void doubt(const std::string& router);
  void drop_unconfirmed(const std::string& router, turn& t);

  /// Unless it was drained, its calls may still run in there, so those workers are replaced.
  void bury(const std::string& router, bool was_drained, turn& t);

  /// Every router has reported or gone. If one may yet come back with its leases, the workers that
  /// could be among them are replaced.
  void end_adoption(bool has_missed_reports, turn& t);

  /// The pool's actor has forgotten its claims.
  void forget_claims(const std::string& pool_id, turn& t);

  /// Has every worker drained, and lets the next call try a load whatever has failed before.
  void recycle(turn& t);

  void settle(turn& t);

  /// Has a worker drained and stopped; with a positive `if_idle_for`, only if it is that idle.
  void retire(worker& victim, duration if_idle_for, turn& t);

  [[nodiscard]] std::vector<worker>& workers() { return workers_; }
  [[nodiscard]] const std::vector<worker>& workers() const { return workers_; }
  [[nodiscard]] const function_ptr& function() const { return function_; }
  [[nodiscard]] const std::optional<failure>& trouble() const { return trouble_; }
  [[nodiscard]] std::size_t size() const { return workers_.size() + claims_.size(); }

  /// Since when it has wanted a worker for which the node had no room, or `never`.
  [[nodiscard]] time_point starved_since() const { return starved_since_; }

  /// Whether it has no worker of the current revision, nor one on the way.
  [[nodiscard]] bool is_cold() const { return serving() + claims_.size() == 0; }

  [[nodiscard]] bool has_callers() const;
  /// Whether stopping it would only make us start another.
  [[nodiscard]] bool is_needed_for_minimum(const worker& one) const;
  /// Whether it holds nothing worth remembering.
  [[nodiscard]] bool is_blank() const;

private:
  struct claim {
    time_point since;
    bool cancelled = false;
  };

  struct demand {
    lookup request;
    bool has_borrowed = false;
    std::vector<std::string> lenders = {}; ///< Those whose offers it awaits.
    time_point offers_due = {};
    time_point ask_after = {};

    /// Only then does it justify a new worker.
    [[nodiscard]] bool is_ripe() const { return has_borrowed && lenders.empty(); }
  };

  /// What we remember of a router.
  struct client {
    std::optional<demand> wants = {};
    std::uint64_t answered = 0; ///< Its last attempt that we closed.
    time_point granted_at = {};
    time_point turn_ends = {}; ///< Until then it is not pressed for slots.
    time_point asked_at = {};
    std::uint64_t held = 0; ///< Slots that it could pass on, as of the last `count_holdings`.
  };

  using named_client = std::map<std::string, client>::value_type;

  [[nodiscard]] bool is_current(const std::string& revision) const;
  [[nodiscard]] bool is_accounted_for(const worker& one) const;
  [[nodiscard]] bool is_lendable(const worker& one) const;
  [[nodiscard]] std::uint32_t slots_per_worker() const;
  [[nodiscard]] std::size_t serving() const;
  [[nodiscard]] std::size_t staying() const;
  [[nodiscard]] std::size_t min_workers() const;
  [[nodiscard]] std::pair<worker*, share*> find_lease(const std::string& router, lease_id id);
  void note_report(worker& one, const holdings& report, turn& t);
  void condemn(worker& one, turn& t);
  void drop_claims(turn& t);
  void set_trouble(std::optional<failure> trouble, turn& t);

  // In fleet_sharing.cpp.
  void count_holdings();
  [[nodiscard]] std::vector<named_client*> askers();
  [[nodiscard]] std::vector<named_client*> holders(const turn& t);
  void widen_leases(std::uint32_t extra, turn& t);
  void narrow_leases(turn& t);
  void answer_lookups(turn& t);
  [[nodiscard]] lease grant(worker& one, const std::string& router, std::uint32_t slots, turn& t);
  [[nodiscard]] std::uint32_t largest_grant(const turn& t) const;
  void spread(turn& t);
  void fail_lookups(turn& t);
  void borrow(bool can_share, turn& t);
  void take_turns(turn& t);
  void ask(named_client& lender, std::uint64_t slots, duration if_idle_for, turn& t);

  // In fleet_policy.cpp.
  void reap(turn& t);
  void stop_drained(turn& t);
  [[nodiscard]] std::size_t shortfall(turn& t) const;
  void match_demand(turn& t);
  void cancel_surplus_claims(std::size_t wanted, turn& t);
  [[nodiscard]] std::size_t cpu_allowance(std::size_t wanted, turn& t);

  std::string uid_;
  function_ptr function_;
  std::vector<worker> workers_;
  std::map<claim_id, claim> claims_;
  std::map<std::string, client> routers_;
  duration start_took_{};
  duration load_took_{};
  time_point adopted_at_;
  time_point cancel_at_ = never;
  time_point refill_at_; ///< Paces the replacement of workers that die with no caller waiting.
  time_point starved_since_ = never;

  std::size_t allowance_ = 0; ///< How many workers the last CPU measurement justified.
  time_point measure_after_;  ///< `never` while one is under way.

  unsigned failures_ = 0;             ///< Loads that failed in a row.
  std::uint32_t untold_failures_ = 0; ///< Since the last answer to a lookup.
  std::size_t lost_in_a_row_ = 0;     ///< Generic workers that were dead when taken.
  failure last_failure_;
  time_point retry_at_;
  std::optional<failure> trouble_;
};

} // namespace troupe::actors
