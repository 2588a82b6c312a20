#pragma once

#include "base/digest.hpp"
#include "base/time.hpp"

#include <algorithm>

namespace troupe {

/// Exponential back-off. Each pause is cut at random by up to half, so that clients which failed
/// together do not retry together.
class back_off {
public:
  static constexpr duration first = 200ms;
  static constexpr duration longest = 5s;

  [[nodiscard]] duration next() {
    ceiling_ = std::clamp(2 * ceiling_, first, longest);
    const auto half = static_cast<std::uint64_t>(ceiling_.count() / 2);
    return ceiling_ - duration{random_number() % half};
  }

  void reset() { ceiling_ = {}; }

private:
  duration ceiling_{};
};

} // namespace troupe
