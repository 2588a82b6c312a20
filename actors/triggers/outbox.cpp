#include "actors/triggers/outbox.hpp"

#include "actors/call_ids.hpp"

#include <utility>

namespace troupe::actors {

void outbox::add(event fresh) {
  const auto id = fresh.id;
  if (fresh.lane)
    lanes_.insert({*fresh.lane, id});
  if (!fresh.lane || lanes_.lower_bound({*fresh.lane, 0})->second == id)
    ready_.insert(id);
  bytes_ += fresh.call.body.size();
  entries_.emplace(id, entry{std::move(fresh)});
  if (is_closed_)
    recall(id);
}

void outbox::answered(call_result result, time_point now) {
  const auto call = calling_.extract(result.id);
  if (!call)
    return;
  const auto id = call.mapped();
  auto& one = entries_.at(id);
  if (result.fate == call_fate::answered) {
    if (result.status <= rules_.highest_success)
      return end(id, outcome::delivered, std::move(result));
    result.cause = "request returned failure: " + std::to_string(result.status);
  }
  const auto has_not_run = result.fate == call_fate::not_sent ||
                           (result.fate == call_fate::unknown && rules_.repeats_lost_calls);
  if (!has_not_run || !one.is_recalled)
    last_error_ = result.cause;
  if (!has_not_run && one.failures++ >= rules_.max_retries)
    return end(id, outcome::failed, std::move(result));
  if (one.is_recalled)
    return end(id, outcome::abandoned, std::move(result));
  one.paused_until = std::min(now + one.pauses.next(), one.held.expires);
  pausing_.insert({one.paused_until, id});
}

void outbox::recall(event_id id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || std::exchange(found->second.is_recalled, true))
    return;
  if (const auto call = found->second.held.call.id; calling_.contains(call))
    effects_.emplace_back(call_withdrawn{call});
  else
    end(id, outcome::abandoned);
}

void outbox::close() {
  is_closed_ = true;
  for (auto next = entries_.begin(); next != entries_.end();)
    recall((next++)->first);
}

void outbox::overrule(std::string cause) {
  --delivered_;
  ++failed_;
  last_error_ = std::move(cause);
}

std::vector<outbox::effect> outbox::advance(time_point now) {
  while (!pausing_.empty() && pausing_.begin()->first <= now) {
    const auto id = pausing_.extract(pausing_.begin()).value().second;
    if (auto& one = entries_.at(id); one.held.expires <= now)
      end(id, outcome::abandoned, {.cause = last_error_});
    else
      call_for(one);
  }
  while (!ready_.empty() && calling_.size() + pausing_.size() < max_calls_)
    call_for(entries_.at(ready_.extract(ready_.begin()).value()));
  if (!pausing_.empty())
    effects_.emplace_back(wake_at{pausing_.begin()->first});
  return std::exchange(effects_, {});
}

void outbox::call_for(entry& one) {
  one.held.call.id = next_call_id();
  calling_[one.held.call.id] = one.held.id;
  effects_.emplace_back(one.held.call);
}

void outbox::end(event_id id, outcome how, call_result last) {
  auto one = std::move(entries_.extract(id).mapped());
  if (how != outcome::abandoned)
    ++(how == outcome::delivered ? delivered_ : failed_);
  ready_.erase(id);
  pausing_.erase({one.paused_until, id});
  bytes_ -= one.held.call.body.size();
  if (const auto lane = one.held.lane) {
    const auto was_first = lanes_.lower_bound({*lane, 0})->second == id;
    const auto next = lanes_.erase(lanes_.find({*lane, id}));
    if (was_first && next != lanes_.end() && next->first == *lane)
      ready_.insert(next->second);
  }
  effects_.emplace_back(ended{id, how, std::move(one.held.call), std::move(last)});
}

} // namespace troupe::actors
