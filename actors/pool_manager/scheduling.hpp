#pragma once

#include "actors/pool/claims.hpp"
#include "actors/wake_at.hpp"

#include <set>
#include <variant>

namespace troupe::actors {

/// A `cancel_claim`, and the pool to send it to.
struct withdraw_claim {
  std::string pool_id;
  cancel_claim cancel;
  bool is_forgotten = false; ///< How the claim ends no longer concerns its fleet.
};

/// The function's loads began to fail, or ceased to.
struct load_health {
  function_ptr function;
  std::optional<failure> trouble;
};

using scheduling_effect =
    std::variant<claim_worker, withdraw_claim, stop_worker, measure_cpu, holdings_noted,
                 lookup_answered, lookup_failed, lease_recalled, lease_resized, slots_wanted,
                 load_health, load_observed, wake_at>;

/// What the fleets of a pool manager share while one event is handled.
struct scheduling_pass {
  time_point now;
  std::size_t cores = 1;
  duration usual_load{};        ///< The current fleet's last load time. Zero if unknown.
  std::size_t room = 0;         ///< How many more workers the node may have.
  std::uint64_t last_id = 0;    ///< Of claims and leases.
  std::set<std::string> joined; ///< The routers that can hear us.
  time_point due = never;       ///< When the current fleet needs its next scheduling pass.
  std::vector<scheduling_effect> effects;

  void emit(scheduling_effect effect) { effects.push_back(std::move(effect)); }
  void wake_by(time_point when) { due = std::min(due, when); }
};

} // namespace troupe::actors
