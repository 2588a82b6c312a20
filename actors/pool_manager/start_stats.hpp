#pragma once

#include "actors/pool/claims.hpp"
#include "messages/protocols/fleets.hpp"

#include <unordered_map>

namespace troupe::actors {

/// Remembers how cold starts went and how long workers lived, for operators. It only listens to
/// what the scheduler decides and hears, and outlasts a fleet, which ends with its last worker.
class start_stats {
public:
  struct record {
    object_key function;
    function_starts starts = {};
  };

  void claimed(const claim_worker& claim, time_point now);
  /// For a claim whose end will not be reported.
  void abandoned(claim_id claim) { claims_.erase(claim); }
  void adopted(const loaded_worker& worker, time_point now);
  void receive(const worker_loaded& event, time_point now, wall_time wall);
  void receive(const load_failed& event, time_point now, wall_time wall);
  void receive(const worker_gone& event, time_point now);
  void forget(const std::string& function_uid) { by_function_.erase(function_uid); }

  /// By function uid.
  [[nodiscard]] const std::unordered_map<std::string, record>& by_function() const {
    return by_function_;
  }
  [[nodiscard]] const all_starts& totals() const { return totals_; }

  /// The time since the worker was loaded or adopted.
  [[nodiscard]] duration age_of(const worker_id& worker, time_point now) const;

private:
  struct beginning {
    std::string function_uid;
    time_point when;
  };

  /// Null once the function is deleted.
  [[nodiscard]] function_starts* starts_of(const beginning& one);

  std::unordered_map<claim_id, beginning> claims_;
  std::unordered_map<worker_id, beginning> workers_;
  std::unordered_map<std::string, record> by_function_;
  all_starts totals_;
};

} // namespace troupe::actors
