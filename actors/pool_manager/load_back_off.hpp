#pragma once

#include "actors/pool_manager/scheduling.hpp"

#include <utility>

namespace troupe::actors {

/// Paces the loads of a function whose code fails to load.
class load_back_off {
public:
  /// For a successful load, a new revision, or an operator's recycle.
  void reset();

  /// Returns whether the failure counts against the code. No pause begins while another claim may
  /// yet succeed.
  bool note_failure(const failure& why, std::size_t pool_size, bool has_other_claims,
                    time_point now);

  [[nodiscard]] bool has_failed() const { return failures_ > 0; }
  [[nodiscard]] time_point retry_at() const { return retry_at_; }
  [[nodiscard]] const failure& last_failure() const { return last_failure_; }

  /// The failures since the last call, for the answer to a lookup.
  [[nodiscard]] std::uint32_t take_unreported() { return std::exchange(unreported_, 0); }

private:
  unsigned failures_ = 0;         ///< In a row.
  std::size_t lost_in_a_row_ = 0; ///< Generic workers that were dead when taken.
  std::uint32_t unreported_ = 0;
  failure last_failure_;
  time_point retry_at_;
};

} // namespace troupe::actors
