#include "actors/pool/warm_pool.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

/// Workers started for a burst that has passed are kept this long, in case it returns.
constexpr duration surplus_lifetime = 3s;

} // namespace

warm_pool::effects warm_pool::set_size(std::size_t size, time_point now) {
  size_ = size;
  provisioned_.reset(); // The launcher must hear of the environment's other changes too.
  return settle(now);
}

warm_pool::effects warm_pool::receive(const claim_worker& claim, time_point now) {
  const auto place = claim.is_first ? std::find_if(claims_.begin(), claims_.end(),
                                                   [](const auto& one) { return !one.is_first; })
                                    : claims_.end();
  claims_.insert(place, claim);
  return settle(now);
}

warm_pool::effects warm_pool::receive(const cancel_claim& cancel, time_point now) {
  if (std::erase_if(claims_, [&](const auto& one) { return one.claim == cancel.claim; }) > 0)
    effects_.emplace_back(load_failed{cancel.claim, {errc::interrupted, "no longer needed"}});
  else if (cancel.even_if_loading)
    effects_.emplace_back(abort_load{cancel.claim});
  return settle(now);
}

warm_pool::effects warm_pool::receive(const worker_ready& event, time_point now) {
  (event.is_spare ? spare_ : ready_).push_back(event.worker);
  return settle(now);
}

warm_pool::effects warm_pool::receive(const worker_gone& event, time_point now) {
  std::erase(ready_, event.worker);
  std::erase(spare_, event.worker);
  return settle(now);
}

warm_pool::effects warm_pool::receive(const start_failed& event, time_point now) {
  if (!event.is_worth_waiting)
    for (const auto& refused : std::exchange(claims_, {}))
      effects_.emplace_back(load_failed{refused.claim, event.why});
  return settle(now);
}

warm_pool::effects warm_pool::advance(time_point now) {
  return settle(now);
}

warm_pool::effects warm_pool::settle(time_point now) {
  const auto served = std::min(ready(), claims_.size());
  // Resize before the loads, or the launcher would replace workers that only a claim asked for.
  if (const auto wanted = size_ + claims_.size() - served; provisioned_ != wanted) {
    provisioned_ = wanted;
    effects_.emplace_back(resize{wanted, wanted - size_});
  }
  for (std::size_t i = 0; i < served; ++i) {
    auto& workers = spare_.empty() ? ready_ : spare_;
    effects_.emplace_back(
        load_worker{claims_.front().claim, workers.front(), claims_.front().function});
    claims_.pop_front();
    workers.pop_front();
  }
  trim(now);
  return std::exchange(effects_, {});
}

void warm_pool::trim(time_point now) {
  for (; trim_at_ <= now && ready_.size() > size_; ready_.pop_back())
    effects_.emplace_back(stop_worker{ready_.back()});
  trim_at_ = ready_.size() > size_ ? std::min(trim_at_, now + surplus_lifetime) : never;
  effects_.emplace_back(wake_at{trim_at_});
}

} // namespace troupe::actors
