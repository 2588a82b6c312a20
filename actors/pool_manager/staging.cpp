#include "actors/pool_manager/staging.hpp"

#include "base/time.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

/// For room, a machine and an image. A pod may wait for those for ever, and its load never begin.
constexpr duration max_wait_for_worker = 3min;

} // namespace

void staging::follow(scheduling_pass& pass) {
  const auto& function = workers_.function();
  auto next = function && function->history ? function->history->candidate : nullptr;
  if (next && next->source->spec.is_static())
    next = nullptr;
  if (!next || !candidate_ || pool_id_of(*next->env) != pool_id_of(*candidate_->env) ||
      next->revision != candidate_->revision) {
    drop_claims(pass);
    back_off_.reset();
    trouble_.reset();
    reported_on_.reset();
    has_loaded_ = is_filled_ = needs_port_ = false;
    began_ = pass.now;
  }
  candidate_ = std::move(next);
  workers_.set_staged(candidate_ ? candidate_->revision : "", pass);
}

bool staging::receive(const worker_loaded& event, scheduling_pass& pass) {
  if (claims_.erase(event.claim) == 0)
    return false;
  workers_.add(event.worker, pass);
  return true;
}

bool staging::receive(const load_failed& event, scheduling_pass& pass) {
  if (claims_.erase(event.claim) == 0)
    return false;
  if (!back_off_.note_failure(event.why, candidate_->env->spec.pool_size, false, pass.now))
    return true;
  is_filled_ = true;
  if (!has_loaded_)
    trouble_ = back_off_.last_failure();
  return true;
}

void staging::forget_claims(const std::string& pool_id, scheduling_pass& pass) {
  if (candidate_ && pool_id_of(*candidate_->env) == pool_id)
    drop_claims(pass);
}

void staging::drop_claims(scheduling_pass& pass) {
  for (const auto id : std::exchange(claims_, {}))
    pass.emit(withdraw_claim{pool_id_of(*candidate_->env), {id, true}, true});
}

/// A program that ignores `$PORT` cannot run twice on one machine, so the old worker goes first.
void staging::take_port(scheduling_pass& pass) {
  const auto& own = candidate_->source->spec.worker;
  if (!own || own->port == 0 || !workers_.function()->history->shares_ports)
    return;
  for (auto& one : workers_.all()) {
    if (one.loaded.where.port != own->port)
      continue;
    needs_port_ = true;
    if (!trouble_ && !workers_.is_staged(one))
      workers_.drain(one, pass);
  }
}

std::size_t staging::wanted() const {
  const auto& scaling = candidate_->scaling();
  if (!has_loaded_ || needs_port_ || scaling.once_only)
    return 1;
  return std::min(std::max({std::size_t{1}, workers_.staying(), scaling.min_workers}),
                  scaling.max_workers);
}

void staging::keep_deadline(scheduling_pass& pass) {
  if (is_filled_ && claims_.empty())
    return;
  const auto limit = max_wait_for_worker + candidate_->scaling().start_timeout;
  if (pass.now < began_ + limit)
    return pass.wake_by(began_ + limit);
  drop_claims(pass);
  is_filled_ = true;
  if (!has_loaded_)
    trouble_ = {errc::load_failed, "no worker was ready for it within " + format_duration(limit) +
                                       "; 'troupe check' may tell why"};
}

void staging::settle(scheduling_pass& pass) {
  const auto was_starved_since = std::exchange(starved_since_, never);
  if (!candidate_)
    return;
  take_port(pass);
  const auto staged = static_cast<std::size_t>(std::ranges::count_if(
      workers_.all(), [&](const auto& one) { return workers_.is_staged(one) && one.is_kept(); }));
  has_loaded_ |= staged > 0;
  keep_deadline(pass);
  for (; !is_filled_ && staged + claims_.size() < wanted() && pass.room > 0; --pass.room) {
    pass.emit(claim_worker{++pass.last_id, candidate_, !has_loaded_});
    claims_.insert(pass.last_id);
  }
  // Only the first worker is worth another function's place.
  is_filled_ |= has_loaded_;
  if (!is_filled_ && claims_.empty())
    starved_since_ = std::min(was_starved_since, pass.now);
  if (is_filled_ && claims_.empty() &&
      std::exchange(reported_on_, candidate_->version) != candidate_->version)
    pass.emit(load_observed{candidate_, trouble_, true, needs_port_});
}

} // namespace troupe::actors
