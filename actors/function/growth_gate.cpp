#include "actors/function/growth_gate.hpp"

#include <algorithm>
#include <cmath>

namespace troupe::actors {

namespace {

/// A window lasts until it has this much time and this many calls, and two calls for each slot.
constexpr duration least_window = 200ms;
constexpr std::uint64_t least_calls = 20;

/// The window while growth is held, so that a hiccup does not look like a change in the function.
constexpr duration holding_window = 1s;

/// The factor by which twice the slots must raise the throughput.
constexpr double least_gain = 1.2;

/// The figures are forgotten after a time that doubles up to this, since a cluster may have grown.
constexpr duration longest_memory = 16min;

double seconds_in(duration length) {
  return std::chrono::duration<double>{length}.count();
}

} // namespace

void growth_gate::observe(const reading& now) {
  if (window_)
    window_->slot_seconds += static_cast<double>(last_.slots) * seconds_in(now.when - last_.when);
  last_ = now;
  if (now.when >= ceiling_ends_)
    ceiling_ = unlimited;
  if (!now.has_waiters || now.slots == 0) {
    window_.reset();
  } else if (!window_) {
    window_ = window{now};
  } else if (now.when - window_->first.when >= (ceiling_ == 0 ? holding_window : least_window) &&
             now.calls - window_->first.calls >= std::max(least_calls, 2 * now.slots)) {
    judge(*window_);
    window_ = window{now};
  }
}

void growth_gate::judge(const window& closed) {
  const auto length = last_.when - closed.first.when;
  const auto rate = static_cast<double>(last_.calls - closed.first.calls) / seconds_in(length);
  const auto slots =
      static_cast<std::uint64_t>(std::lround(closed.slot_seconds / seconds_in(length)));
  // A rate far below an earlier one means that the calls have changed, as when a database has
  // become slow. The margin is wider with more slots, which may cost throughput by themselves.
  if (std::ranges::any_of(best_, [&](const auto& earlier) {
        return earlier.first <= slots && earlier.second > (earlier.first == slots ? 2 : 4) * rate;
      }))
    best_.clear();
  if (last_.when >= forget_at_) {
    best_.clear();
    forget_at_ = last_.when + memory_;
    memory_ = std::min(2 * memory_, longest_memory);
  }
  best_[slots] = std::max(best_[slots], rate);

  const auto is_futile = std::ranges::any_of(best_, [&](const auto& earlier) {
    return 2 * earlier.first <= slots && rate < least_gain * earlier.second;
  });
  // If windows close quickly, each doubling waits for the verdict on the previous doubling.
  const auto is_quick = length <= 2 * (ceiling_ == 0 ? holding_window : least_window);
  ceiling_ = is_futile ? 0 : (is_quick ? 2 * slots : unlimited);
  ceiling_ends_ = last_.when + 2 * std::max(length, holding_window);
}

/// Whether, at the pace of the calls so far, the first window will close within `least_window`.
bool growth_gate::awaits_first_verdict() const {
  if (!window_ || !best_.empty())
    return false;
  const auto calls = last_.calls - window_->first.calls;
  const auto elapsed = last_.when - window_->first.when;
  return elapsed < least_window && calls > 0 && calls * least_window >= least_calls * elapsed;
}

std::uint64_t growth_gate::allowance() const {
  return awaits_first_verdict() ? 0 : ceiling_ - std::min(ceiling_, last_.slots);
}

time_point growth_gate::next_review() const {
  if (awaits_first_verdict())
    return last_.when + least_window / least_calls;
  return window_ && ceiling_ != unlimited ? ceiling_ends_ : never;
}

} // namespace troupe::actors
