#pragma once

#include "base/failure.hpp"
#include "base/time.hpp"

#include <map>
#include <optional>
#include <set>
#include <vector>

namespace troupe::local {

/// Decides when to start a generic worker, and for which pool: on one machine, the job that a
/// Deployment's controller does in a cluster.
class start_planner {
public:
  /// `max_generic` bounds all pools together, except for workers that callers are waiting for.
  start_planner(std::size_t max_starts, std::size_t max_generic)
      : max_starts_{max_starts}, max_generic_{max_generic} {}

  /// `urgent` says that callers are waiting on this pool.
  void resize(const std::string& pool, std::size_t size, bool urgent);
  void remove(const std::string& pool) { pools_.erase(pool); }

  /// The pool to start a worker for now, if any. Report it with `started`, and ask again.
  [[nodiscard]] std::optional<std::string> next(time_point now) const;

  /// When `next` may have another answer even if nothing is reported.
  [[nodiscard]] time_point next_review(time_point now) const;

  // What became of a pool's workers. An unknown pool is ignored.

  void started(const std::string& pool, const std::string& worker, time_point now);
  void ready(const std::string& pool, const std::string& worker);
  void taken(const std::string& pool, const std::string& worker, time_point now);
  void died(const std::string& pool, const std::string& worker, failure why, time_point now);

  /// Why the pool has no worker to offer and is not about to, if so.
  [[nodiscard]] std::optional<failure> trouble(const std::string& pool, time_point now) const;

private:
  struct pool_state {
    std::size_t size = 0;
    bool urgent = false;
    std::map<std::string, time_point> starting;
    std::set<std::string> ready;
    time_point refill_at;
    time_point retry_at;
    unsigned deaths = 0;        ///< Since a worker last lived to be taken.
    unsigned failed_starts = 0; ///< Since a worker last became ready.
    failure last_failure;

    [[nodiscard]] std::size_t available() const { return starting.size() + ready.size(); }
    [[nodiscard]] time_point paused_until() const;
  };

  [[nodiscard]] pool_state* find(const std::string& pool);

  std::size_t max_starts_;
  std::size_t max_generic_;
  std::map<std::string, pool_state> pools_;
};

} // namespace troupe::local
