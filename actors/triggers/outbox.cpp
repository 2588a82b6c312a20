#include "actors/triggers/outbox.hpp"

#include "messages/call_ids.hpp"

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

void outbox::answered(call_result result, time_point now, wall_time wall) {
  const auto call = calling_.extract(result.id);
  if (!call)
    return;
  const auto id = call.mapped();
  auto& one = entries_.at(id);
  auto cause = result.cause;
  if (result.disposition == call_disposition::answered) {
    if (result.status <= rules_.highest_success)
      return end(id, outcome::delivered, std::move(result));
    // An error topic's record keeps Fission's words, and tells its readers nothing of the code.
    result.cause = "request returned failure: " + std::to_string(result.status);
    cause = cause.empty() ? result.cause : result.cause + ": " + cause;
  }
  one.deaths += result.disposition == call_disposition::worker_lost ? 1 : 0;
  const auto has_failed = !is_exempt(one, result.disposition);
  if (has_failed || !one.is_recalled) {
    note_error({cause, wall});
    failures_in_a_row_ += result.disposition == call_disposition::not_sent ? 1 : 0;
  }
  one.failures += has_failed ? 1 : 0;
  if (has_failed && one.failures > rules_.max_retries) {
    // Where only 200 is a success, a function that answers 204 has still done its work.
    const auto has_worked = result.disposition == call_disposition::answered && result.status < 300;
    if (!rules_.keeps_failed || has_worked)
      return end(id, outcome::failed, std::move(result));
    if (has_dead_letters_ && !one.is_recalled) {
      result.cause = std::move(cause);
      effects_.emplace_back(store_dead_letter{id, {one.held.call, one.failures, result}});
      storing_[id] = std::move(result);
      return;
    }
    keep(one, cause);
  }
  pause(one, std::move(result), now);
}

void outbox::dead_letter_stored(event_id id, bool has_succeeded, time_point now) {
  auto last = std::move(storing_.extract(id).mapped());
  if (has_succeeded)
    return end(id, outcome::stored, std::move(last));
  keep(entries_.at(id), last.cause);
  pause(entries_.at(id), std::move(last), now);
}

void outbox::keep(const entry& one, const std::string& cause) {
  kept_.try_emplace(one.held.id, cause);
  if (!one.held.lane && max_calls_ > 1 && set_aside_.size() < max_set_aside &&
      bytes_ < max_set_aside_bytes)
    set_aside_.insert(one.held.id);
}

void outbox::pause(entry& one, call_result last, time_point now) {
  const auto id = one.held.id;
  if (one.is_recalled)
    return end(id, outcome::abandoned, std::move(last));
  one.paused_until = std::min(now + one.pauses.next(), one.held.expires);
  (set_aside_.contains(id) ? parked_ : pausing_).insert({one.paused_until, id});
}

bool outbox::is_exempt(const entry& one, call_disposition disposition) const {
  const auto is_lost =
      disposition == call_disposition::unknown ||
      (disposition == call_disposition::worker_lost && one.deaths <= max_exempt_deaths);
  return disposition == call_disposition::not_sent || (is_lost && rules_.repeats_lost_calls);
}

void outbox::note_error(delivery_error why) {
  if (has_recovered())
    failures_in_a_row_ = 0;
  delivered_at_error_ = delivered_;
  last_error_ = std::move(why);
}

delivery_error outbox::last_error() const {
  return has_recovered() && kept_.empty() ? delivery_error{} : last_error_;
}

bool outbox::is_failing() const {
  return !has_recovered() && failures_in_a_row_ >= rules_.failing_after;
}

std::string outbox::lasting_failure() const {
  return kept_.empty() ? "" : kept_.begin()->second;
}

void outbox::recall(event_id id) {
  const auto found = entries_.find(id);
  if (found == entries_.end() || std::exchange(found->second.is_recalled, true))
    return;
  if (const auto call = found->second.held.call.id; calling_.contains(call))
    effects_.emplace_back(call_withdrawn{call});
  else if (!storing_.contains(id))
    end(id, outcome::abandoned);
}

void outbox::close() {
  is_closed_ = true;
  for (auto next = entries_.begin(); next != entries_.end();)
    recall((next++)->first);
}

void outbox::mark_failed(delivery_error why) {
  --delivered_;
  ++failed_;
  note_error(std::move(why));
  ++failures_in_a_row_;
}

void outbox::inherit(delivery_error why) {
  note_error(std::move(why));
  failures_in_a_row_ = rules_.failing_after;
}

std::vector<outbox::effect> outbox::advance(time_point now) {
  while (!pausing_.empty() && pausing_.begin()->first <= now) {
    const auto id = pausing_.extract(pausing_.begin()).value().second;
    if (auto& one = entries_.at(id); one.held.expires <= now)
      end(id, outcome::abandoned, {.cause = last_error_.cause});
    else
      call_for(one);
  }
  while (!parked_.empty() && parked_.begin()->first <= now)
    ready_.insert(parked_.extract(parked_.begin()).value().second);
  while (!ready_.empty() && calling_.size() + storing_.size() + pausing_.size() < max_calls_)
    call_for(entries_.at(ready_.extract(ready_.begin()).value()));
  for (const auto* pauses : {&pausing_, &parked_})
    if (!pauses->empty())
      effects_.emplace_back(wake_at{pauses->begin()->first});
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
  failures_in_a_row_ += how == outcome::failed || how == outcome::stored ? 1 : 0;
  ready_.erase(id);
  kept_.erase(id);
  set_aside_.erase(id);
  pausing_.erase({one.paused_until, id});
  parked_.erase({one.paused_until, id});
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
