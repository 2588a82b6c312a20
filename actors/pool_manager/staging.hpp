#pragma once

#include "actors/pool_manager/load_back_off.hpp"
#include "actors/pool_manager/worker_set.hpp"

namespace troupe::actors {

/// Loads workers with a function's next version before it gets calls: one to try the code, and then
/// as many as serve now. No router has them until that version is live.
class staging {
public:
  explicit staging(worker_set& workers) : workers_{workers} {}

  /// Must follow each `worker_set::set_function`.
  void follow(scheduling_pass& pass);

  // Each returns false for a claim that is not ours.
  bool receive(const worker_loaded& event, scheduling_pass& pass);
  bool receive(const load_failed& event, scheduling_pass& pass);

  void forget_claims(const std::string& pool_id, scheduling_pass& pass);
  void settle(scheduling_pass& pass);

  [[nodiscard]] std::size_t claims() const { return claims_.size(); }
  [[nodiscard]] bool is_active() const { return candidate_ != nullptr; }
  /// Whether the live version must start no worker, because the next needs its fixed port.
  [[nodiscard]] bool holds_port() const { return needs_port_ && !trouble_; }
  /// Since when the first worker has found no room on the node, or `never`.
  [[nodiscard]] time_point starved_since() const { return starved_since_; }

private:
  void drop_claims(scheduling_pass& pass);
  void take_port(scheduling_pass& pass);
  void keep_deadline(scheduling_pass& pass);
  [[nodiscard]] std::size_t wanted() const;

  worker_set& workers_;
  function_ptr candidate_;
  time_point began_;
  std::set<claim_id> claims_;
  load_back_off back_off_;
  std::optional<failure> trouble_; ///< Why the first load failed.
  bool has_loaded_ = false;
  bool is_filled_ = false; ///< No further worker is claimed.
  bool needs_port_ = false;
  version_ptr reported_on_;
  time_point starved_since_ = never;
};

} // namespace troupe::actors
