#pragma once

#include "actors/pool/claims.hpp"
#include "actors/wake_at.hpp"

#include <deque>

namespace troupe::actors {

/// Decides what happens to one environment's generic workers: which claim gets which, and how
/// many the launcher should keep.
class warm_pool {
public:
  struct resize {
    std::size_t size;
    std::size_t waiting;
  };

  using effect = std::variant<resize, load_worker, abort_load, stop_worker, load_failed, wake_at>;
  using effects = std::vector<effect>;

  [[nodiscard]] effects set_size(std::size_t size, time_point now);
  [[nodiscard]] effects receive(const claim_worker& claim, time_point now);
  [[nodiscard]] effects receive(const cancel_claim& cancel, time_point now);
  [[nodiscard]] effects receive(const worker_ready& event, time_point now);
  [[nodiscard]] effects receive(const worker_gone& event, time_point now);
  [[nodiscard]] effects receive(const start_failed& event, time_point now);
  [[nodiscard]] effects advance(time_point now);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t ready() const { return ready_.size() + spare_.size(); }
  [[nodiscard]] std::size_t waiting() const { return claims_.size(); }

private:
  effects settle(time_point now);
  void trim(time_point now);

  std::size_t size_ = 0;
  std::optional<std::size_t> provisioned_;
  std::deque<worker_id> ready_;
  std::deque<worker_id> spare_;
  std::deque<claim_worker> claims_;
  time_point trim_at_ = never;
  effects effects_;
};

} // namespace troupe::actors
