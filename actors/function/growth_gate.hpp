#pragma once

#include "base/time.hpp"

#include <cstdint>
#include <limits>
#include <map>
#include <optional>

namespace troupe::actors {

/// Lets a function have more slots only while they add throughput. It compares the calls that end
/// each second, while callers wait, with what half as many slots achieved.
///
/// Without such evidence nothing is held back, so a function whose calls are long or stuck grows.
class growth_gate {
public:
  static constexpr auto unlimited = std::numeric_limits<std::uint64_t>::max();

  struct reading {
    time_point when;
    std::uint64_t slots = 0;
    std::uint64_t calls = 0; ///< All that have ever ended.
    bool has_waiters = false;
  };

  void observe(const reading& now);

  /// How many further slots may be asked for, as of the last reading.
  [[nodiscard]] std::uint64_t allowance() const;

  /// When the allowance changes by itself.
  [[nodiscard]] time_point next_review() const;

private:
  struct window {
    reading first;
    double slot_seconds = 0;
  };

  void judge(const window& closed);
  [[nodiscard]] bool awaits_first_verdict() const;

  reading last_;
  std::optional<window> window_;         ///< Open while callers wait without a break.
  std::map<std::uint64_t, double> best_; ///< Calls per second, by the number of slots.
  time_point forget_at_;
  duration memory_ = 1min;
  std::uint64_t ceiling_ = unlimited; ///< The limit on the total of slots.
  time_point ceiling_ends_;
};

} // namespace troupe::actors
