#pragma once

#include "base/digest.hpp"
#include "resources/resources.hpp"

#include <array>
#include <mutex>

namespace troupe::net {

/// Counts the requests of each subject of each limit, for all threads, in memory of a fixed size.
///
/// It keeps one time per subject: when its allowance will be whole again (the generic cell rate
/// algorithm). If subjects are too many, those nearest to a whole allowance are forgotten, so a
/// flood of new ones neither frees a heavy user nor has an innocent one refused.
class rate_limiter {
public:
  static constexpr std::size_t capacity = 262'144;

  /// Counts the request and returns zero, or returns how long until it would be admitted.
  [[nodiscard]] duration admit(const rate_limit& limit, std::string_view subject, time_point now);

private:
  struct cell {
    std::uint64_t id = 0;
    time_point whole_at;
  };

  using bucket = std::array<cell, 8>;

  /// Takes its memory at the first use, since most nodes have no limits.
  struct alignas(64) shard {
    std::mutex mutex;
    std::vector<bucket> buckets;
  };

  std::array<shard, 64> shards_;
  std::uint64_t seed_ = random_number(); ///< So that nobody can aim at a bucket.
};

} // namespace troupe::net
