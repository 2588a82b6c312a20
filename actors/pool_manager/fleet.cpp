// How a fleet records events. `fleet_sharing.cpp` and `fleet_policy.cpp` hold what it decides.

#include "actors/pool_manager/fleet.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

using phase = fleet::worker::phase;

constexpr duration busy_pause = 250ms;
constexpr duration saturated_pause = 1s;
constexpr duration refill_pause = 1s;
constexpr duration first_back_off = 1s;
constexpr duration max_back_off = 30s;
constexpr std::size_t spare_tries = 3;

} // namespace

bool fleet::worker::is_in_reach(const turn& t) const {
  return !reported && std::all_of(shares.begin(), shares.end(), [&](const share& one) {
    return one.is_confirmed && t.joined.contains(one.router);
  });
}

std::uint32_t fleet::worker::leased() const {
  std::uint32_t sum = 0;
  for (const auto& one : shares)
    sum += one.slots;
  return sum;
}

void fleet::set_function(function_ptr function, turn& t) {
  const auto keeps_workers = function && is_current(function->revision);
  // An environment that was deleted and made again leaves the revision alone, but not the pool.
  if (!keeps_workers || pool_id_of(*function->env) != pool_id_of(*function_->env))
    drop_claims(t);
  if (!keeps_workers) {
    failures_ = 0;
    lost_in_a_row_ = 0;
    retry_at_ = {};
    trouble_.reset();
  }
  const auto slots_before = keeps_workers ? slots_per_worker() : all_slots;
  function_ = std::move(function);
  if (keeps_workers && slots_per_worker() > slots_before)
    widen_leases(slots_per_worker() - slots_before, t);
}

void fleet::adopt(const loaded_worker& running, turn& t) {
  workers_.push_back({.loaded = running, .last_used = t.now, .reported = 0, .may_be_spent = true});
  adopted_at_ = t.now;
}

void fleet::receive(const holdings& report, turn& t) {
  doubt(report.from.router);
  t.emit(holdings_noted{report.from, report.round});
  for (auto& one : workers_)
    note_report(one, report, t);
  drop_unconfirmed(report.from.router, t);
  for (const auto& held : report.leases)
    if (find_lease(report.from.router, held.id).first == nullptr)
      t.emit(lease_recalled{report.from, held.id});
}

void fleet::note_report(worker& one, const holdings& report, turn& t) {
  for (const auto& held : report.leases) {
    if (held.worker != one.loaded.id || one.stage == phase::stopping)
      continue;
    auto* known = find_lease(report.from.router, held.id).second;
    if (known == nullptr && one.reported)
      *one.reported += held.slots;
    *(known != nullptr ? known : &one.shares.emplace_back()) = {held.id, report.from.router,
                                                                held.slots};
    if (one.stage == phase::draining)
      t.emit(lease_recalled{report.from, held.id});
  }
  if (std::find(report.broken.begin(), report.broken.end(), one.loaded.id) != report.broken.end()) {
    one.is_broken = true;
    condemn(one, t);
  }
}

void fleet::receive(const lookup& request, turn& /*t*/) {
  auto& asker = routers_[request.from.router];
  // A restated demand that crossed our answer. Its sender thinks it closed, and would never close
  // it.
  if (asker.answered == request.attempt)
    return;
  if (request.workers == 0)
    asker.wants.reset();
  else if (asker.wants && asker.wants->request.attempt == request.attempt)
    asker.wants->request = request;
  else
    asker.wants = demand{request};
}

void fleet::receive(const lease_returned& message, turn& t) {
  const auto [owner, returned] = find_lease(message.from.router, message.id);
  if (owner == nullptr)
    return;
  returned->slots -= std::min(returned->slots, message.slots);
  returned->leaving -= std::min(returned->leaving, message.slots);
  std::erase_if(owner->shares, [](const share& one) { return one.slots == 0; });
  if (owner->stage == phase::open)
    owner->last_used = t.now;
  owner->is_broken |= message.health == worker_health::broken;
  if (message.health != worker_health::sound)
    condemn(*owner, t);
}

void fleet::receive(const lease_kept& message, turn& t) {
  auto* kept = find_lease(message.from.router, message.id).first;
  if (kept == nullptr)
    return;
  if (kept->stage == phase::recalled_if_idle)
    kept->stage = phase::open;
  kept->ask_after = std::max(kept->ask_after, message.idle_for == 0s ? t.now + busy_pause : t.now);
  kept->last_used = std::max(kept->last_used, t.now - message.idle_for);
}

void fleet::receive(const slots_offered& message, turn& /*t*/) {
  for (auto& [name, router] : routers_)
    if (router.wants)
      std::erase(router.wants->lenders, message.from.router);
}

void fleet::receive(const worker_loaded& event, turn& t) {
  const auto fulfilled = claims_.extract(event.claim);
  if (!fulfilled) {
    t.emit(stop_worker{event.worker.id});
    return;
  }
  workers_.push_back({.loaded = event.worker, .last_used = t.now, .is_new = true});
  start_took_ = t.now - fulfilled.mapped().since;
  load_took_ = event.took;
  lost_in_a_row_ = 0;
  failures_ = 0;
  retry_at_ = {};
  set_trouble(std::nullopt, t);
}

void fleet::receive(const load_failed& event, turn& t) {
  claims_.erase(event.claim);
  if (event.why.code == errc::interrupted)
    return;
  // A dead generic worker is not the code's fault, so the next try is free. Once more have been
  // dead than the pool held, the runtime dies at every start.
  if (event.why.code == errc::worker_lost &&
      ++lost_in_a_row_ <= function_->env->spec.pool_size + spare_tries)
    return;
  last_failure_ = {errc::load_failed, event.why.message};
  ++untold_failures_;
  // The first failure may be bad luck, and another claim may yet succeed.
  if (++failures_ > 1 && claims_.empty())
    retry_at_ = t.now + std::min(max_back_off, first_back_off * (1 << std::min(failures_ - 2, 5U)));
  if (serving() == 0)
    set_trouble(last_failure_, t);
}

void fleet::receive(const worker_gone& event, turn& t) {
  std::erase_if(workers_, [&](const worker& one) {
    if (one.loaded.id != event.worker)
      return false;
    if (one.stage != phase::stopping && is_current(one.loaded.revision))
      refill_at_ = t.now + refill_pause;
    for (const auto& lent : one.shares)
      t.emit(lease_recalled{{lent.router, uid_}, lent.id});
    return true;
  });
}

void fleet::receive(const cpu_measured& event, turn& t) {
  allowance_ = event.saturated ? 0 : 2 * serving();
  measure_after_ = event.saturated ? t.now + saturated_pause : t.now;
}

void fleet::doubt(const std::string& router) {
  if (const auto known = routers_.find(router); known != routers_.end())
    known->second = {};
  for (auto& one : workers_) {
    for (auto& lent : one.shares) {
      if (lent.router != router)
        continue;
      lent.is_confirmed = false;
      if (one.stage == phase::recalled_if_idle)
        one.stage = phase::open;
    }
  }
}

void fleet::drop_unconfirmed(const std::string& router, turn& t) {
  for (auto& one : workers_) {
    if (std::erase_if(one.shares, [&](const share& lent) {
          return lent.router == router && !lent.is_confirmed;
        }) == 0)
      continue;
    one.may_be_spent = true;
    one.last_used = t.now;
  }
}

void fleet::bury(const std::string& router, bool was_drained, turn& t) {
  doubt(router);
  for (auto& one : workers_)
    if (!was_drained && std::any_of(one.shares.begin(), one.shares.end(),
                                    [&](const share& lent) { return lent.router == router; }))
      condemn(one, t);
  drop_unconfirmed(router, t);
  routers_.erase(router);
}

void fleet::end_adoption(bool has_missed_reports, turn& t) {
  for (auto& one : workers_) {
    const auto may_be_held = has_missed_reports && !is_accounted_for(one);
    one.reported.reset();
    if (may_be_held)
      condemn(one, t);
  }
}

void fleet::forget_claims(const std::string& pool_id, turn& t) {
  if (!claims_.empty() && pool_id_of(*function_->env) == pool_id)
    drop_claims(t);
}

void fleet::recycle(turn& t) {
  for (auto& one : workers_)
    condemn(one, t);
  // Being asked for slots, even for none, ends a router's own back-off.
  for (const auto& [name, router] : routers_)
    if (failures_ > 0 && t.joined.contains(name))
      t.emit(slots_wanted{{name, uid_}, function_->revision});
  failures_ = 0;
  lost_in_a_row_ = 0;
  retry_at_ = {};
  set_trouble(std::nullopt, t);
}

bool fleet::is_current(const std::string& revision) const {
  return function_ && !function_->blocked && function_->revision == revision;
}

/// Whether we know all who hold its slots.
bool fleet::is_accounted_for(const worker& one) const {
  return !one.reported || (is_current(one.loaded.revision) && *one.reported >= slots_per_worker());
}

bool fleet::is_lendable(const worker& one) const {
  return is_current(one.loaded.revision) && !one.is_leaving() && !one.reported;
}

std::uint32_t fleet::slots_per_worker() const {
  return function_->scaling().slots_per_worker;
}

std::size_t fleet::serving() const {
  return static_cast<std::size_t>(std::count_if(workers_.begin(), workers_.end(), [&](auto& one) {
    return is_current(one.loaded.revision) && one.stage != phase::stopping;
  }));
}

std::size_t fleet::staying() const {
  return static_cast<std::size_t>(std::count_if(workers_.begin(), workers_.end(), [&](auto& one) {
    return is_current(one.loaded.revision) && !one.is_leaving();
  }));
}

std::size_t fleet::min_workers() const {
  return function_ && !function_->blocked ? function_->scaling().min_workers : 0;
}

bool fleet::is_needed_for_minimum(const worker& one) const {
  return min_workers() > 0 && is_current(one.loaded.revision) && staying() <= min_workers();
}

bool fleet::has_callers() const {
  return std::any_of(routers_.begin(), routers_.end(),
                     [](const named_client& one) { return one.second.wants.has_value(); });
}

bool fleet::is_blank() const {
  return size() == 0 && min_workers() == 0 && failures_ == 0 && !has_callers();
}

std::pair<fleet::worker*, fleet::share*> fleet::find_lease(const std::string& router, lease_id id) {
  for (auto& one : workers_)
    for (auto& lent : one.shares)
      if (lent.id == id && lent.router == router)
        return {&one, &lent};
  return {};
}

void fleet::condemn(worker& one, turn& t) {
  if (one.stage < phase::draining)
    retire(one, 0s, t);
}

void fleet::drop_claims(turn& t) {
  for (const auto& [id, dropped] : std::exchange(claims_, {}))
    t.emit(withdraw_claim{pool_id_of(*function_->env), {id, true}});
}

void fleet::set_trouble(std::optional<failure> trouble, turn& t) {
  if (trouble_ == trouble)
    return;
  trouble_ = std::move(trouble);
  t.emit(load_health{function_, trouble_});
}

} // namespace troupe::actors
