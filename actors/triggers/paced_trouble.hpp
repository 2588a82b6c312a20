#pragma once

#include "actors/triggers/source.hpp"

namespace troupe::actors {

/// Follows a trigger's delivery trouble at a pace that the store can take. Each change is a write
/// of the status, and a busy queue may fail and recover, or fail anew, many times a second.
class paced_trouble {
public:
  static constexpr duration reason_pause = 1s;
  static constexpr duration message_pause = 10s;

  /// Returns when to call again, if `actual` has to wait.
  [[nodiscard]] time_point follow(delivery_trouble actual, time_point now) {
    if (actual == shown_)
      return never;
    const auto pause = actual.reason == shown_.reason ? message_pause : reason_pause;
    if (changed_at_ && now < *changed_at_ + pause)
      return *changed_at_ + pause;
    shown_ = std::move(actual);
    changed_at_ = now;
    return never;
  }

  [[nodiscard]] const delivery_trouble& shown() const { return shown_; }

private:
  delivery_trouble shown_;
  std::optional<time_point> changed_at_;
};

} // namespace troupe::actors
