#pragma once

#include "base/time.hpp"

#include <functional>
#include <map>
#include <random>

namespace troupe::simulation {

/// The only clock, and the only source of chance.
class timeline {
public:
  using action = std::function<void()>;

  static constexpr auto start = time_point{} + 1h;

  explicit timeline(std::uint64_t seed) : random_{seed} {}

  [[nodiscard]] time_point now() const { return now_; }

  /// Actions for the same moment run in the order of their planning.
  void at(time_point when, action what) { planned_.emplace(std::max(when, now_), std::move(what)); }
  void after(duration delay, action what) { at(now_ + delay, std::move(what)); }

  void run_for(duration length) {
    const auto end = now_ + length;
    while (!planned_.empty() && planned_.begin()->first <= end) {
      const auto next = planned_.extract(planned_.begin());
      now_ = next.key();
      next.mapped()();
    }
    now_ = end;
  }

  // Without the standard's distributions, whose results differ between libraries.
  [[nodiscard]] std::uint64_t below(std::uint64_t bound) { return random_() % bound; }
  [[nodiscard]] bool one_in(std::uint64_t cases) { return below(cases) == 0; }
  [[nodiscard]] std::uint64_t fresh_base() { return random_() / 2; }

  /// Mostly a small part of `longest`, and now and then any.
  [[nodiscard]] duration up_to(duration longest) {
    const auto bound = one_in(10) ? longest : longest / 20;
    return duration{below(static_cast<std::uint64_t>(bound.count()) + 1)};
  }

private:
  std::mt19937_64 random_;
  time_point now_ = start;
  std::multimap<time_point, action> planned_;
};

/// Delays each message by chance, but keeps their order, as a mailbox or a connection does.
class lane {
public:
  [[nodiscard]] time_point arrival(timeline& time, duration longest) {
    return last_ = std::max(last_, time.now() + time.up_to(longest));
  }

private:
  time_point last_;
};

} // namespace troupe::simulation
