// What a fleet decides: which workers to stop, and how many to start.

#include "actors/pool_manager/fleet.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

using phase = fleet::worker::phase;

/// An adopted worker may well be free, so for this long we start none in its place.
constexpr duration report_grace = 5s;

/// After this long a worker that is on its way no longer excuses routers from taking turns.
constexpr duration claim_patience = 1s;

/// Routers return an old revision's leases by themselves. This only catches one that was lost.
constexpr duration outdated_idle_timeout = 1s;

/// Between one lookup's answer and the next lookup, demand only looks like zero.
constexpr duration cancel_grace = 100ms;

} // namespace

void fleet::settle(turn& t) {
  auto has_unreported = false;
  for (auto& one : workers_) {
    if (!is_current(one.loaded.revision))
      continue;
    if (is_accounted_for(one))
      one.reported.reset();
    has_unreported |= one.reported.has_value();
    if (function_->scaling().once_only && one.may_be_spent && one.shares.empty())
      condemn(one, t);
  }
  narrow_leases(t);
  answer_lookups(t);
  spread(t);
  fail_lookups(t);
  reap(t);
  stop_drained(t);
  if (has_unreported && t.now < adopted_at_ + report_grace)
    return t.wake_by(adopted_at_ + report_grace);

  // Slots that came back from a worker with unknown holders could be passed on to nobody.
  const auto can_share = !has_unreported;
  borrow(can_share, t);
  match_demand(t);
  // A pool may be unable to start anything, as in a cluster that is full.
  const auto help_is_due = claims_.empty() ? t.now : claims_.begin()->second.since + claim_patience;
  if (can_share && help_is_due <= t.now)
    take_turns(t);
  else if (can_share && routers_.size() > 1)
    t.wake_by(help_is_due);
}

void fleet::retire(worker& victim, duration if_idle_for, turn& t) {
  victim.stage = if_idle_for > 0s ? phase::recalled_if_idle : phase::draining;
  for (const auto& lent : victim.shares)
    t.emit(lease_recalled{{lent.router, uid_}, lent.id, if_idle_for});
  stop_drained(t);
}

void fleet::stop_drained(turn& t) {
  for (auto& one : workers_) {
    if (one.is_leaving() && one.shares.empty() && !one.reported &&
        std::exchange(one.stage, phase::stopping) != phase::stopping)
      t.emit(stop_worker{one.loaded.id, one.is_broken});
  }
}

void fleet::reap(turn& t) {
  auto staying = this->staying();

  // Newest first: routers favour the oldest workers, so those are the ones to retain.
  for (auto position = workers_.size(); position-- > 0;) {
    auto& one = workers_[position];
    if (one.is_leaving() || !one.is_in_reach(t))
      continue;
    const auto current = is_current(one.loaded.revision);
    auto due = t.now;
    auto if_idle_for = duration::zero();
    if (current && staying > function_->scaling().max_workers) {
      // `concurrency` was lowered: this one goes as soon as its calls end.
    } else if (current && staying <= function_->scaling().retained_workers) {
      continue;
    } else if (current || !one.shares.empty()) {
      if_idle_for =
          std::max(1ns, current ? function_->scaling().idle_timeout : outdated_idle_timeout);
      due = std::max(one.last_used + if_idle_for, one.ask_after);
    }
    if (due > t.now) {
      t.wake_by(due);
      continue;
    }
    staying -= current ? 1 : 0;
    retire(one, if_idle_for, t);
  }
}

/// How many workers `MinScale` lacks.
std::size_t fleet::shortfall(turn& t) const {
  const auto minimum = min_workers();
  if (minimum == 0)
    return 0;
  const auto lacking = minimum - std::min(minimum, staying());
  if (lacking == 0 || refill_at_ <= t.now)
    return lacking;
  t.wake_by(refill_at_);
  return std::min(lacking, claims_.size());
}

void fleet::match_demand(turn& t) {
  std::size_t wanted = 0;
  for (const auto* asker : askers())
    wanted += asker->second.wants->is_ripe() ? asker->second.wants->request.workers : 0;
  // A cold function gets one worker, however many routers call: it may be enough for them all.
  if (wanted > 1 && serving() == 0 && slots_per_worker() > 1)
    wanted = 1;
  wanted = std::max(wanted, shortfall(t));
  if (wanted > 0 && t.now < retry_at_) {
    t.wake_by(retry_at_);
    wanted = 0;
  }
  // Code that has just failed to load gets one try at a time.
  if (failures_ > 0)
    wanted = std::min<std::size_t>(wanted, 1);
  cancel_surplus_claims(wanted, t);
  const auto was_starved_since = std::exchange(starved_since_, never);
  if (wanted <= claims_.size())
    return;

  // A worker counts against `concurrency` until its launcher says that it is gone.
  auto counted = claims_.size();
  for (const auto& one : workers_)
    counted += is_current(one.loaded.revision) ? 1 : 0;
  const auto limit = function_->scaling().max_workers;
  auto missing = std::min(wanted - claims_.size(), limit - std::min(limit, counted));
  const auto busy = serving() + claims_.size();
  const auto allowed = missing == 0 ? 0 : cpu_allowance(busy + missing, t);
  missing = std::min(missing, allowed - std::min(allowed, busy));

  for (; missing > 0 && t.room > 0; --missing, --t.room) {
    t.emit(claim_worker{++t.last_id, function_, is_cold()});
    claims_[t.last_id] = {t.now};
  }
  if (missing > 0)
    starved_since_ = std::min(was_starved_since, t.now);
}

void fleet::cancel_surplus_claims(std::size_t wanted, turn& t) {
  auto open = static_cast<std::size_t>(std::count_if(
      claims_.begin(), claims_.end(), [](auto& one) { return !one.second.cancelled; }));
  for (auto one = claims_.rbegin(); cancel_at_ <= t.now && open > wanted; ++one) {
    if (std::exchange(one->second.cancelled, true))
      continue;
    t.emit(withdraw_claim{pool_id_of(*function_->env), {one->first, false}});
    --open;
  }
  cancel_at_ = open > wanted ? std::min(cancel_at_, t.now + cancel_grace) : never;
  t.wake_by(cancel_at_);
}

/// A function may always have a worker per core. Beyond that it may double each time a
/// measurement shows that its workers mostly wait, so more clients never mean a storm of starts.
std::size_t fleet::cpu_allowance(std::size_t wanted, turn& t) {
  const auto doubled = 2 * serving();
  allowance_ = std::min(allowance_, doubled);
  const auto allowed = std::max({t.cores, allowance_, min_workers()});
  if (wanted <= allowed || doubled <= allowed || measure_after_ == never)
    return allowed;
  if (t.now < measure_after_) {
    t.wake_by(measure_after_);
    return allowed;
  }
  measure_cpu request{uid_, {}};
  for (const auto& one : workers_)
    request.workers.push_back(one.loaded.id);
  t.emit(std::move(request));
  measure_after_ = never;
  return allowed;
}

} // namespace troupe::actors
