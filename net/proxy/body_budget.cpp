#include "net/proxy/body_budget.hpp"

namespace troupe::net {

body_budget::share::~share() {
  if (held_ == 0)
    return;
  const std::scoped_lock lock{budget_->mutex_};
  budget_->total_ -= held_;
  const auto own = budget_->held_.find(owner_);
  own->second -= held_;
  if (own->second == 0)
    budget_->held_.erase(own);
}

bool body_budget::share::grow_to(std::size_t bytes) {
  if (bytes <= free_bytes + held_)
    return true;
  const auto more = bytes - free_bytes - held_;
  const std::scoped_lock lock{budget_->mutex_};
  const auto own = budget_->held_.find(owner_);
  if (budget_->total_ + more > max_total ||
      (own == budget_->held_.end() ? 0 : own->second) + more > max_each)
    return false;
  budget_->total_ += more;
  budget_->held_[owner_] += more;
  held_ += more;
  return true;
}

} // namespace troupe::net
