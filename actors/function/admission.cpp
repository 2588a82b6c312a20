#include "actors/function/admission.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

constexpr duration review_interval = 10ms;

/// A wait shorter than this never justifies a worker, however quickly one loads.
constexpr duration min_wait_for_worker = 5ms;

/// How long a slow start predicts the next one. After this time the pool has refilled.
constexpr duration pool_recovery = 2s;

/// How long broken workers are reported again: longer than it takes to notice a lost pool manager.
constexpr duration breakage_memory = 1min;

} // namespace

admission::admission(std::string router, dispatch::board_ptr board)
    : me_{std::move(router), board->function_uid()}, board_{std::move(board)} {}

admission::effects admission::report(std::uint64_t round) {
  round_ = round;
  is_noted_ = false;
  open_lookup_.reset();
  holdings all{me_, round};
  for (const auto& [worker, told_at] : broken_)
    all.broken.push_back(worker);
  for (const auto& posted : board_->leases()) {
    all.leases.emplace_back(*posted.held).slots = posted.total();
    if (posted.withdrawn == worker_health::broken)
      all.broken.push_back(posted.held->worker);
  }
  return {std::move(all)};
}

admission::effects admission::advance(time_point now) {
  if (is_noted_)
    return_slots(now);
  const auto function = board_->function();
  follow_revision(function.get());

  const auto why = refusal(function.get(), now);
  const auto can_wait = !why && (open_lookup_ || board_->has_open_lease());
  if (can_wait && now < next_review_) {
    effects_.emplace_back(wake_at{next_review_});
    return std::exchange(effects_, {});
  }
  next_review_ = now + review_interval;
  board_->watch_queue(); // First, so that a caller who comes after this review alerts us.
  if (why)
    board_->refuse_until(never, *why);
  else
    expire_waiters(now);
  if (is_noted_)
    send_lookup(why ? 0 : demand(function->scaling(), now));
  return std::exchange(effects_, {});
}

admission::effects admission::receive(const holdings_noted& message, time_point now) {
  if (message.round != round_)
    return {};
  is_noted_ = true;
  next_review_ = now;
  // This pool manager too may end before it has stopped the broken workers.
  for (auto& [worker, told_at] : broken_)
    told_at = now;
  return advance(now);
}

void admission::handle(const lookup_answered& message, time_point now) {
  // The leases are ours even if we gave up on that lookup meanwhile.
  for (const auto& granted : message.leases)
    board_->post(granted, now,
                 broken_.contains(granted.worker) ? worker_health::broken : worker_health::healthy);
  totals_.cold_starts += message.cold_starts;
  totals_.load_failures += message.failed_loads;
  if (closes_lookup(message.attempt)) {
    back_off_.reset();
    next_review_ = now;
  }
  if (message.cold_starts > 0)
    last_start_ = now;
  start_took_ = message.start_took;
  load_took_ = message.load_took;
}

void admission::handle(const lookup_failed& message, time_point now) {
  totals_.load_failures += message.failed_loads;
  if (closes_lookup(message.attempt))
    back_off_ = {message.why, now + message.retry_after};
}

void admission::handle(const lease_recalled& message, time_point now) {
  if (const auto idle_for = board_->withdraw(message.id, message.if_idle_for, now))
    effects_.emplace_back(lease_kept{me_, message.id, *idle_for});
}

void admission::handle(const lease_resized& message, time_point /*now*/) {
  if (!board_->resize(message.id, message.change) && message.change > 0)
    effects_.emplace_back(
        lease_returned{me_, message.id, static_cast<std::uint32_t>(message.change)});
}

void admission::handle(const slots_wanted& message, time_point now) {
  if (const auto function = board_->function();
      function && function->revision == message.revision) {
    // A worker that we give away can still serve our callers, but only if we may ask for it again.
    back_off_.reset();
    if (message.if_idle_for > 0s)
      board_->offer(message.slots, message.if_idle_for, now);
    else
      board_->yield_next(message.slots);
  }
  return_slots(now);
  effects_.emplace_back(slots_offered{me_});
}

bool admission::is_blank() const {
  return broken_.empty() && board_->leases().empty() && board_->waiting() == 0;
}

bool admission::finished() const {
  return is_noted_ && !board_->function() && board_->leases().empty();
}

void admission::return_slots(time_point now) {
  std::erase_if(broken_, [&](const auto& one) { return one.second + breakage_memory <= now; });
  for (const auto& [held, slots, health] : board_->collect()) {
    if (health == worker_health::broken)
      broken_[held->worker] = now;
    effects_.emplace_back(lease_returned{me_, held->id, slots, health});
  }
}

void admission::follow_revision(const resolved_function* function) {
  const auto current = function != nullptr ? std::string_view{function->revision} : "";
  if (current == revision_)
    return;
  if (open_lookup_)
    send_lookup(0);
  back_off_.reset();
  growth_ = {};
  revision_ = current;
}

std::optional<failure> admission::refusal(const resolved_function* function, time_point now) const {
  if (function == nullptr)
    return failure{errc::not_found, "the function was deleted"};
  if (function->blocked)
    return failure{errc::load_failed, function->blocked->message};
  // With a worker that runs, a failed load is no reason to fail anyone.
  if (back_off_ && now < back_off_->until && !board_->has_open_lease())
    return back_off_->why;
  return std::nullopt;
}

void admission::expire_waiters(time_point now) {
  const auto leases = board_->leases();
  const auto has_worker = std::any_of(leases.begin(), leases.end(), [&](const auto& one) {
    return one.held->revision == revision_ && one.withdrawn != worker_health::broken;
  });
  const auto why =
      has_worker
          ? failure{errc::at_capacity, "every worker stayed busy for as long as a call may wait"}
          : failure{errc::load_failed, "no worker was ready within the SpecializationTimeout"};
  effects_.emplace_back(wake_at{board_->refuse_until(now, why)});
}

/// How many more workers the waiting callers justify.
std::uint32_t admission::demand(const scaling_policy& scaling, time_point now) {
  if (back_off_ && now < back_off_->until) {
    effects_.emplace_back(wake_at{back_off_->until});
    return 0;
  }
  const auto max_wait =
      std::max(min_wait_for_worker, now < last_start_ + pool_recovery ? start_took_ : load_took_);
  const auto queue = board_->summarize_queue(now, max_wait);
  if (scaling.once_only)
    return static_cast<std::uint32_t>(queue.waiting);
  std::uint64_t slots = 0;
  for (const auto& posted : board_->leases())
    slots += posted.is_open() ? posted.slots : 0;
  growth_.observe({now, slots, board_->ended_calls(), queue.waiting > 0});
  // One worker for a cold function, however many call: it may well be enough for them all.
  if (slots == 0)
    return queue.waiting > 0 ? 1 : 0;
  // A warm function gets a slot for each caller who has waited longer than a start takes.
  effects_.emplace_back(wake_at{std::min(queue.next_overdue, growth_.next_review())});
  const auto wanted = std::min<std::uint64_t>(queue.overdue, growth_.allowance());
  return static_cast<std::uint32_t>((wanted + scaling.slots_per_worker - 1) /
                                    scaling.slots_per_worker);
}

std::uint64_t admission::new_arrivals() {
  const auto before = std::exchange(arrivals_, board_->arrivals());
  return arrivals_ - before;
}

void admission::send_lookup(std::uint32_t workers) {
  const auto arrived = new_arrivals();
  if (open_lookup_)
    totals_.coalesced += arrived;
  if (workers == (open_lookup_ ? open_lookup_->workers : 0))
    return;
  if (!open_lookup_) {
    open_lookup_ = {me_, revision_, ++totals_.lookups, 0};
    totals_.coalesced += arrived > 0 ? arrived - 1 : 0;
  }
  open_lookup_->workers = workers;
  effects_.emplace_back(*open_lookup_);
  if (workers == 0)
    open_lookup_.reset();
}

bool admission::closes_lookup(std::uint64_t attempt) {
  if (!open_lookup_ || open_lookup_->attempt != attempt)
    return false;
  totals_.coalesced += new_arrivals();
  open_lookup_.reset();
  return true;
}

} // namespace troupe::actors
