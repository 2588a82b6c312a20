#pragma once

#include "actors/pool_manager/load_back_off.hpp"
#include "actors/pool_manager/worker_set.hpp"

#include <map>

namespace troupe::actors {

/// Decides how many workers one function has: it claims new ones from the pool, and retires idle
/// ones.
class autoscaler {
public:
  autoscaler(worker_set& workers, const load_back_off& back_off)
      : workers_{workers}, back_off_{back_off} {}

  void load_began(claim_id id, scheduling_pass& pass);
  /// Returns how long the claim took, or nothing if it is no longer ours.
  std::optional<duration> load_succeeded(claim_id id, scheduling_pass& pass);
  void load_failed(claim_id id) { claims_.erase(id); }
  /// A worker has ended unasked.
  void worker_died(scheduling_pass& pass);
  void receive(const cpu_measured& event, scheduling_pass& pass);
  void drop_claims(scheduling_pass& pass);

  void reap(scheduling_pass& pass);
  /// Claims or cancels workers so that `wanted` more are on their way, within every bound.
  void match_demand(std::size_t wanted, scheduling_pass& pass);

  [[nodiscard]] std::size_t claims() const { return claims_.size(); }
  /// When the oldest open claim was made, or `never`.
  [[nodiscard]] time_point claiming_since() const {
    return claims_.empty() ? never : claims_.begin()->second.since;
  }
  /// Since when a worker has been wanted for which the node had no room, or `never`.
  [[nodiscard]] time_point starved_since() const { return starved_since_; }

private:
  struct claim {
    time_point since;
    bool is_racing = false; ///< A load that seems to hang, or the attempt that was made beside it.
    time_point loading_since = never;
    bool cancelled = false;
  };

  void abort(claim_id id, claim& unwanted, scheduling_pass& pass);
  [[nodiscard]] std::size_t shortfall(scheduling_pass& pass) const;
  [[nodiscard]] std::size_t hung_loads(scheduling_pass& pass);
  [[nodiscard]] bool may_take_room(const scheduling_pass& pass) const;
  [[nodiscard]] std::size_t counted_workers() const;
  void cancel_surplus_claims(std::size_t wanted, scheduling_pass& pass);
  [[nodiscard]] std::size_t cpu_allowance(std::size_t wanted, scheduling_pass& pass);

  worker_set& workers_;
  const load_back_off& back_off_;
  std::map<claim_id, claim> claims_;
  time_point cancel_at_ = never;
  time_point refill_at_; ///< Paces the replacement of workers that die with no caller waiting.
  time_point starved_since_ = never;
  std::size_t allowance_ = 0;       ///< How many workers the last CPU measurement justified.
  time_point measure_after_;        ///< `never` while a measurement is under way.
  bool has_aborted_a_load_ = false; ///< Since the last load that succeeded.
};

} // namespace troupe::actors
