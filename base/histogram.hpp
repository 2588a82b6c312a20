#pragma once

#include "base/time.hpp"

#include <algorithm>
#include <array>
#include <cstdint>

namespace troupe {

/// Counts durations in buckets, each of which ends at one of `Bounds`, in seconds. A last bucket
/// holds all longer ones.
template <const auto& Bounds>
struct histogram {
  std::array<std::uint64_t, Bounds.size() + 1> counts = {};
  duration sum{};

  void add(duration length) {
    const auto seconds = std::chrono::duration<double>{length}.count();
    const auto* bound = std::ranges::find_if(Bounds, [=](double one) { return seconds <= one; });
    ++counts[static_cast<std::size_t>(bound - Bounds.begin())];
    sum += length;
  }

  histogram& operator+=(const histogram& other) {
    std::ranges::transform(counts, other.counts, counts.begin(), std::plus{});
    sum += other.sum;
    return *this;
  }

  [[nodiscard]] std::uint64_t count() const {
    std::uint64_t total = 0;
    for (const auto one : counts)
      total += one;
    return total;
  }
};

// Fission's bounds, on which its dashboards rely.
inline constexpr std::array latency_bounds{.005, .01, .025, .05, .1, .25, .5, 1., 2.5, 5., 10.};
inline constexpr std::array lifetime_bounds{1.,   2.,   4.,    8.,    16.,   32.,   64.,    128.,
                                            256., 512., 1024., 2048., 4096., 8192., 16384., 32768.};

using latency_histogram = histogram<latency_bounds>;
using lifetime_histogram = histogram<lifetime_bounds>;

} // namespace troupe
