#pragma once

#include "base/back_off.hpp"

#include <caf/error.hpp>
#include <caf/exit_reason.hpp>

namespace troupe::actors {

/// When to restart one actor: at once after its first failure, and with back-off while it keeps
/// failing. An operator's kill is no failure.
class restart_policy {
public:
  /// An actor that has lived this long since its last failure starts afresh.
  static constexpr duration memory = 30s;

  /// Returns when the actor's successor may start.
  time_point ended(const caf::error& why, time_point now) {
    const auto keeps_failing = count_ > 0 && now < due_ + memory && why != caf::exit_reason::kill;
    if (!keeps_failing)
      pauses_.reset();
    ++count_;
    return due_ = keeps_failing ? now + pauses_.next() : now;
  }

  [[nodiscard]] time_point due() const { return due_; }
  [[nodiscard]] std::size_t count() const { return count_; }

private:
  back_off pauses_;
  time_point due_ = time_point::min();
  std::size_t count_ = 0;
};

} // namespace troupe::actors
