#include "actors/pool_manager/worker_set.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

using phase = worker_set::worker::phase;

/// The pause between two recalls of a worker that its holder has found busy.
constexpr duration busy_pause = 250ms;

} // namespace

bool worker_set::worker::is_reachable(const scheduling_pass& pass) const {
  return !may_have_unknown_calls &&
         std::all_of(shares.begin(), shares.end(), [&](const share& one) {
           return one.is_confirmed && pass.joined.contains(one.router);
         });
}

std::uint32_t worker_set::worker::leased() const {
  std::uint32_t sum = 0;
  for (const auto& one : shares)
    sum += one.slots;
  return sum;
}

void worker_set::set_staged(std::string revision, const scheduling_pass& pass) {
  for (auto& one : workers_)
    if (is_staged(one)) // It cannot be idle before it may be called.
      one.last_used = pass.now;
  staged_ = std::move(revision);
}

void worker_set::add(const loaded_worker& fresh, scheduling_pass& pass) {
  workers_.push_back({.loaded = fresh, .last_used = pass.now, .is_new = true});
}

void worker_set::adopt(const loaded_worker& running, scheduling_pass& pass) {
  workers_.push_back({.loaded = running,
                      .last_used = pass.now,
                      .reported = 0,
                      .may_have_unknown_calls = true,
                      .may_be_spent = true});
  adopted_at_ = pass.now;
}

bool worker_set::remove(const worker_id& gone, scheduling_pass& pass) {
  const auto one =
      std::ranges::find(workers_, gone, [](const worker& each) { return each.loaded.id; });
  if (one == workers_.end())
    return false;
  const auto was_wanted = one->stage != phase::stopping && is_current(one->loaded.revision);
  for (const auto& lent : one->shares)
    pass.emit(lease_recalled{{lent.router, uid_}, lent.id});
  workers_.erase(one);
  return was_wanted;
}

void worker_set::receive(const holdings& report, scheduling_pass& pass) {
  mark_unconfirmed(report.from.router);
  pass.emit(holdings_noted{report.from, report.round});
  for (auto& one : workers_)
    note_report(one, report, pass);
  drop_unconfirmed(report.from.router, pass);
  for (const auto& held : report.leases)
    if (find_lease(report.from.router, held.id).first == nullptr)
      pass.emit(lease_recalled{report.from, held.id});
}

void worker_set::note_report(worker& one, const holdings& report, scheduling_pass& pass) {
  for (const auto& held : report.leases) {
    if (held.worker != one.loaded.id || one.stage == phase::stopping)
      continue;
    auto* known = find_lease(report.from.router, held.id).second;
    if (known == nullptr && one.reported)
      *one.reported += held.slots;
    *(known != nullptr ? known : &one.shares.emplace_back()) = {held.id, report.from.router,
                                                                held.slots};
    if (one.stage == phase::draining)
      pass.emit(lease_recalled{report.from, held.id});
  }
  if (std::find(report.broken.begin(), report.broken.end(), one.loaded.id) != report.broken.end()) {
    one.is_broken = true;
    drain(one, pass);
  }
}

void worker_set::receive(const lease_returned& message, scheduling_pass& pass) {
  const auto [owner, returned] = find_lease(message.from.router, message.id);
  if (owner == nullptr)
    return;
  returned->slots -= std::min(returned->slots, message.slots);
  returned->leaving -= std::min(returned->leaving, message.slots);
  std::erase_if(owner->shares, [](const share& one) { return one.slots == 0; });
  if (owner->stage == phase::open)
    owner->last_used = pass.now;
  owner->is_broken |= message.health == worker_health::broken;
  if (message.health != worker_health::healthy)
    drain(*owner, pass);
}

void worker_set::receive(const lease_kept& message, scheduling_pass& pass) {
  auto* kept = find_lease(message.from.router, message.id).first;
  if (kept == nullptr)
    return;
  if (kept->stage == phase::recalled_if_idle)
    kept->stage = phase::open;
  kept->ask_after =
      std::max(kept->ask_after, message.idle_for == 0s ? pass.now + busy_pause : pass.now);
  kept->last_used = std::max(kept->last_used, pass.now - message.idle_for);
}

void worker_set::mark_unconfirmed(const std::string& router) {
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

void worker_set::drop_unconfirmed(const std::string& router, scheduling_pass& pass) {
  for (auto& one : workers_) {
    if (std::erase_if(one.shares, [&](const share& lent) {
          return lent.router == router && !lent.is_confirmed;
        }) == 0)
      continue;
    one.may_be_spent = true;
    one.last_used = pass.now;
  }
}

void worker_set::remove_router(const std::string& router, router_exit disposition,
                               scheduling_pass& pass) {
  mark_unconfirmed(router);
  for (auto& one : workers_)
    if (disposition != router_exit::drained &&
        std::any_of(one.shares.begin(), one.shares.end(),
                    [&](const share& lent) { return lent.router == router; }))
      drain(one, pass);
  drop_unconfirmed(router, pass);
}

void worker_set::end_adoption(bool has_missed_reports, scheduling_pass& pass) {
  for (auto& one : workers_) {
    const auto may_be_held = has_missed_reports && !is_accounted_for(one);
    one.reported.reset();
    one.may_have_unknown_calls = false;
    if (may_be_held)
      drain(one, pass);
  }
}

bool worker_set::review_adopted(scheduling_pass& pass) {
  auto has_unreported = false;
  for (auto& one : workers_) {
    if (!is_current(one.loaded.revision))
      continue;
    if (is_accounted_for(one))
      one.reported.reset();
    has_unreported |= one.reported.has_value();
    if (function_->scaling().once_only && one.may_be_spent && one.shares.empty())
      drain(one, pass);
  }
  return has_unreported;
}

void worker_set::retire(worker& victim, duration if_idle_for, scheduling_pass& pass) {
  victim.stage = if_idle_for > 0s ? phase::recalled_if_idle : phase::draining;
  for (const auto& lent : victim.shares)
    pass.emit(lease_recalled{{lent.router, uid_}, lent.id, if_idle_for});
  stop_drained(pass);
}

void worker_set::drain(worker& one, scheduling_pass& pass) {
  if (one.is_kept())
    retire(one, 0s, pass);
}

void worker_set::stop_drained(scheduling_pass& pass) {
  for (auto& one : workers_) {
    if (!one.is_leaving() || one.stage == phase::stopping || !one.shares.empty() ||
        one.may_have_unknown_calls)
      continue;
    one.stage = phase::stopping;
    pass.emit(stop_worker{one.loaded.id, one.is_broken});
  }
}

bool worker_set::is_current(const std::string& revision) const {
  return function_ && !function_->blocked && !function_->source->spec.is_static() &&
         function_->revision == revision;
}

/// Whether we know every router that holds slots of the worker.
bool worker_set::is_accounted_for(const worker& one) const {
  return !one.reported || (is_current(one.loaded.revision) && *one.reported >= slots_per_worker());
}

bool worker_set::is_lendable(const worker& one) const {
  return is_current(one.loaded.revision) && !one.is_leaving() && !one.reported;
}

bool worker_set::is_needed_for_minimum(const worker& one) const {
  return min_workers() > 0 && is_current(one.loaded.revision) && staying() <= min_workers();
}

std::uint32_t worker_set::slots_per_worker() const {
  return function_->scaling().slots_per_worker;
}

std::size_t worker_set::min_workers() const {
  return function_ && !function_->blocked ? function_->scaling().min_workers : 0;
}

std::size_t worker_set::serving() const {
  return static_cast<std::size_t>(std::count_if(workers_.begin(), workers_.end(), [&](auto& one) {
    return is_current(one.loaded.revision) && one.stage != phase::stopping;
  }));
}

std::size_t worker_set::staying() const {
  return static_cast<std::size_t>(std::count_if(workers_.begin(), workers_.end(), [&](auto& one) {
    return is_current(one.loaded.revision) && !one.is_leaving();
  }));
}

std::pair<worker_set::worker*, worker_set::share*> worker_set::find_lease(const std::string& router,
                                                                          lease_id id) {
  for (auto& one : workers_)
    for (auto& lent : one.shares)
      if (lent.id == id && lent.router == router)
        return {&one, &lent};
  return {};
}

} // namespace troupe::actors
