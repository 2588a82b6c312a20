#include "actors/pool_manager/autoscaler.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

constexpr duration saturated_pause = 1s;
constexpr duration refill_pause = 1s;

/// Routers return an old revision's leases by themselves. This timeout only catches a lost return.
constexpr duration outdated_idle_timeout = 1s;

/// Claims outlast their demand this long, since demand looks like zero between two lookups.
constexpr duration cancel_grace = 100ms;

/// A load seems to hang once it takes `hang_factor` times as long as the last one, within bounds.
constexpr int hang_factor = 5;
constexpr duration least_hang = 2s;
constexpr duration hang_of_first_load = 10s;

/// A function grows only while it has less than this many times the room left. One alone thus gets
/// seven eighths of the node, the next seven eighths of the rest, and so on.
constexpr std::size_t share_of_room = 7;

} // namespace

void autoscaler::load_began(claim_id id, scheduling_pass& pass) {
  if (const auto found = claims_.find(id); found != claims_.end())
    found->second.loading_since = pass.now;
}

std::optional<duration> autoscaler::load_succeeded(claim_id id, scheduling_pass& pass) {
  const auto fulfilled = claims_.extract(id);
  if (!fulfilled)
    return std::nullopt;
  for (auto& [other_id, other] : claims_)
    if (other.is_racing)
      abort(other_id, other, pass);
  has_aborted_a_load_ = false;
  return pass.now - fulfilled.mapped().since;
}

void autoscaler::worker_died(scheduling_pass& pass) {
  refill_at_ = pass.now + refill_pause;
}

void autoscaler::receive(const cpu_measured& event, scheduling_pass& pass) {
  allowance_ = event.saturated ? 0 : 2 * workers_.serving();
  measure_after_ = event.saturated ? pass.now + saturated_pause : pass.now;
}

void autoscaler::drop_claims(scheduling_pass& pass) {
  for (const auto& [id, dropped] : std::exchange(claims_, {}))
    pass.emit(withdraw_claim{pool_id_of(*workers_.function()->env), {id, true}, true});
}

/// The claim counts until its end is reported, since its worker may run that long.
void autoscaler::abort(claim_id id, claim& unwanted, scheduling_pass& pass) {
  unwanted = {.since = unwanted.since, .cancelled = true};
  pass.emit(withdraw_claim{pool_id_of(*workers_.function()->env), {id, true}});
}

void autoscaler::reap(scheduling_pass& pass) {
  auto staying = workers_.staying();

  // Newest first: routers favour the oldest workers, so those are the ones to retain.
  for (auto position = workers_.all().size(); position-- > 0;) {
    auto& one = workers_.all()[position];
    if (one.is_leaving() || !one.is_reachable(pass) || workers_.is_staged(one))
      continue;
    const auto current = workers_.is_current(one.loaded.revision);
    auto due = pass.now;
    auto if_idle_for = duration::zero();
    if (current && staying > workers_.function()->scaling().max_workers) {
      // `concurrency` was lowered: this worker goes as soon as its calls end.
    } else if (current && staying <= workers_.function()->scaling().retained_workers) {
      continue;
    } else if (current || !one.shares.empty()) {
      if_idle_for = std::max(1ns, current ? workers_.function()->scaling().idle_timeout
                                          : outdated_idle_timeout);
      due = std::max(one.last_used + if_idle_for, one.ask_after);
    }
    if (due > pass.now) {
      pass.wake_by(due);
      continue;
    }
    staying -= current ? 1 : 0;
    workers_.retire(one, if_idle_for, pass);
  }
}

/// How many workers `MinScale` lacks.
std::size_t autoscaler::shortfall(scheduling_pass& pass) const {
  const auto minimum = workers_.min_workers();
  if (minimum == 0)
    return 0;
  const auto lacking = minimum - std::min(minimum, workers_.staying());
  if (lacking == 0 || refill_at_ <= pass.now)
    return lacking;
  pass.wake_by(refill_at_);
  return std::min(lacking, claims_.size());
}

/// How many claims must not count as a worker on its way: one, if a function with no worker has a
/// load that seems to hang.
std::size_t autoscaler::hung_loads(scheduling_pass& pass) {
  // After a failure, one try at a time must lead to the back-off.
  if (workers_.serving() > 0 || claims_.empty() || back_off_.has_failed())
    return 0;
  if (std::ranges::any_of(claims_, [](const auto& one) { return one.second.is_racing; }))
    return 1;
  auto& [id, oldest] = *std::ranges::min_element(
      claims_, {}, [](const auto& one) { return one.second.loading_since; });
  if (oldest.loading_since == never)
    return 0;
  const auto is_known = pass.usual_load > 0s;
  const auto due =
      oldest.loading_since +
      (is_known ? std::max(least_hang, hang_factor * pass.usual_load) : hang_of_first_load);
  if (pass.now < due) {
    pass.wake_by(due);
    return 0;
  }
  oldest.is_racing = counted_workers() < workers_.function()->scaling().max_workers;
  // With no room for a second attempt, the load is aborted. Only once: loads may just be slower.
  if (!oldest.is_racing && is_known && !has_aborted_a_load_) {
    has_aborted_a_load_ = true;
    abort(id, oldest, pass);
  }
  return oldest.is_racing ? 1 : 0;
}

/// A worker counts against `concurrency` until its launcher says that it is gone.
std::size_t autoscaler::counted_workers() const {
  auto counted = claims_.size();
  for (const auto& one : workers_.all())
    counted += workers_.is_current(one.loaded.revision) ? 1 : 0;
  return counted;
}

bool autoscaler::may_take_room(const scheduling_pass& pass) const {
  return pass.room > 0 &&
         (workers_.serving() + claims_.size() < std::max<std::size_t>(workers_.min_workers(), 1) ||
          workers_.all().size() + claims_.size() < share_of_room * pass.room);
}

void autoscaler::match_demand(std::size_t wanted, scheduling_pass& pass) {
  // A cold function gets one worker, however many routers call: it may be enough for them all.
  if (wanted > 1 && workers_.serving() == 0 && workers_.slots_per_worker() > 1)
    wanted = 1;
  wanted = std::max(wanted, shortfall(pass));
  if (wanted > 0 && pass.now < back_off_.retry_at()) {
    pass.wake_by(back_off_.retry_at());
    wanted = 0;
  }
  // Code that has just failed to load gets one try at a time.
  if (back_off_.has_failed())
    wanted = std::min<std::size_t>(wanted, 1);
  const auto hung = wanted > 0 ? hung_loads(pass) : 0;
  wanted += hung;
  cancel_surplus_claims(wanted, pass);
  const auto was_starved_since = std::exchange(starved_since_, never);
  if (wanted <= claims_.size())
    return;

  const auto limit = workers_.function()->scaling().max_workers;
  auto missing = std::min(wanted - claims_.size(), limit - std::min(limit, counted_workers()));
  const auto busy = workers_.serving() + claims_.size() - hung;
  const auto allowed = missing == 0 ? 0 : cpu_allowance(busy + missing, pass);
  missing = std::min(missing, allowed - std::min(allowed, busy));

  for (; missing > 0 && may_take_room(pass); --missing, --pass.room) {
    pass.emit(claim_worker{++pass.last_id, workers_.function(),
                           workers_.serving() + claims_.size() == hung});
    claims_[pass.last_id] = {pass.now, hung > 0};
  }
  if (missing > 0)
    starved_since_ = std::min(was_starved_since, pass.now);
}

void autoscaler::cancel_surplus_claims(std::size_t wanted, scheduling_pass& pass) {
  auto open = static_cast<std::size_t>(std::count_if(
      claims_.begin(), claims_.end(), [](auto& one) { return !one.second.cancelled; }));
  for (auto one = claims_.rbegin(); cancel_at_ <= pass.now && open > wanted; ++one) {
    if (std::exchange(one->second.cancelled, true))
      continue;
    pass.emit(withdraw_claim{pool_id_of(*workers_.function()->env), {one->first, false}});
    --open;
  }
  cancel_at_ = open > wanted ? std::min(cancel_at_, pass.now + cancel_grace) : never;
  pass.wake_by(cancel_at_);
}

/// A function may always have a worker per core. Beyond that it may double each time a
/// measurement shows that its workers mostly wait, so more clients never mean a storm of starts.
std::size_t autoscaler::cpu_allowance(std::size_t wanted, scheduling_pass& pass) {
  const auto doubled = 2 * workers_.serving();
  allowance_ = std::min(allowance_, doubled);
  const auto allowed = std::max({pass.cores, allowance_, workers_.min_workers()});
  if (wanted <= allowed || doubled <= allowed || measure_after_ == never)
    return allowed;
  if (pass.now < measure_after_) {
    pass.wake_by(measure_after_);
    return allowed;
  }
  measure_cpu request{workers_.uid(), {}};
  for (const auto& one : workers_.all())
    request.workers.push_back(one.loaded.id);
  pass.emit(std::move(request));
  measure_after_ = never;
  return allowed;
}

} // namespace troupe::actors
