#include "actors/pool_manager/fleet.hpp"

namespace troupe::actors {

namespace {

/// An adopted worker may well be free, so for this long we start none in its place.
constexpr duration report_grace = 5s;
/// Routers begin to take turns at slots once a claimed worker has been on its way this long.
constexpr duration claim_max_wait = 1s;

} // namespace

void fleet::set_function(function_ptr next, scheduling_pass& pass) {
  const auto keeps_workers = next && workers_.is_current(next->revision);
  // An environment that was deleted and made again leaves the revision alone, but not the pool.
  if (!keeps_workers || pool_id_of(*next->env) != pool_id_of(*function()->env))
    scaler_.drop_claims(pass);
  if (!keeps_workers) {
    back_off_.reset();
    trouble_.reset();
  }
  const auto slots_before = keeps_workers ? workers_.slots_per_worker() : all_slots;
  workers_.set_function(std::move(next));
  staging_.follow(pass);
  has_news_of_load_ = true;
  if (keeps_workers && workers_.slots_per_worker() > slots_before)
    sharing_.widen_leases(workers_.slots_per_worker() - slots_before, pass);
}

void fleet::receive(const holdings& report, scheduling_pass& pass) {
  sharing_.reset_router(report.from.router);
  workers_.receive(report, pass);
}

void fleet::receive(const worker_loaded& event, scheduling_pass& pass) {
  if (staging_.receive(event, pass))
    return;
  const auto start_took = scaler_.load_succeeded(event.claim, pass);
  if (!start_took)
    return pass.emit(stop_worker{event.worker.id});
  workers_.add(event.worker, pass);
  sharing_.note_start(*start_took, event.took);
  back_off_.reset();
  set_trouble(std::nullopt, pass);
}

void fleet::receive(const load_failed& event, scheduling_pass& pass) {
  if (staging_.receive(event, pass))
    return;
  scaler_.load_failed(event.claim);
  const auto counts = back_off_.note_failure(event.why, function()->env->spec.pool_size,
                                             scaler_.claims() > 0, pass.now);
  if (counts && workers_.serving() == 0)
    set_trouble(back_off_.last_failure(), pass);
}

void fleet::receive(const worker_gone& event, scheduling_pass& pass) {
  if (workers_.remove(event.worker, pass))
    scaler_.worker_died(pass);
}

void fleet::mark_unconfirmed(const std::string& router) {
  sharing_.reset_router(router);
  workers_.mark_unconfirmed(router);
}

void fleet::remove_router(const std::string& router, router_exit disposition,
                          scheduling_pass& pass) {
  workers_.remove_router(router, disposition, pass);
  sharing_.remove_router(router);
}

void fleet::forget_claims(const std::string& pool_id, scheduling_pass& pass) {
  staging_.forget_claims(pool_id, pass);
  if (scaler_.claims() > 0 && pool_id_of(*function()->env) == pool_id)
    scaler_.drop_claims(pass);
}

void fleet::recycle(scheduling_pass& pass) {
  for (auto& one : workers_.all())
    if (!workers_.is_staged(one))
      workers_.drain(one, pass);
  if (back_off_.has_failed())
    sharing_.end_back_off(pass);
  back_off_.reset();
}

void fleet::settle(scheduling_pass& pass) {
  const auto has_unreported = workers_.review_adopted(pass);
  sharing_.distribute(pass);
  scaler_.reap(pass);
  staging_.settle(pass);
  workers_.stop_drained(pass);
  report_load(pass);
  if (has_unreported && pass.now < workers_.adopted_at() + report_grace)
    return pass.wake_by(workers_.adopted_at() + report_grace);

  // While an adopted worker has unknown holders, its returned slots cannot be leased again.
  const auto can_share = !has_unreported;
  sharing_.borrow(can_share, pass);
  if (staging_.holds_port())
    scaler_.drop_claims(pass);
  else
    scaler_.match_demand(sharing_.unmet_demand(), pass);
  // A pool may be unable to start anything, as in a cluster that is full.
  const auto turns_begin =
      scaler_.claims() == 0 ? pass.now : scaler_.claiming_since() + claim_max_wait;
  if (can_share && turns_begin <= pass.now)
    sharing_.take_turns(pass);
  else if (can_share && sharing_.has_several_routers())
    pass.wake_by(turns_begin);
}

bool fleet::is_blank() const {
  return size() == 0 && workers_.min_workers() == 0 && !back_off_.has_failed() && !has_callers() &&
         !trouble_ && !staging_.is_active();
}

void fleet::set_trouble(std::optional<failure> trouble, scheduling_pass& pass) {
  if (trouble_ == trouble)
    return;
  trouble_ = std::move(trouble);
  has_news_of_load_ = true;
  pass.emit(load_health{function(), trouble_});
}

/// Has the outcome stored with the version, so that it outlasts the workers and this node.
void fleet::report_load(scheduling_pass& pass) {
  if (!function() || !function()->version || function()->is_pinned() ||
      (!trouble_ && workers_.serving() == 0) || !std::exchange(has_news_of_load_, false))
    return;
  const auto& record = function()->version->spec.record;
  if (trouble_ || record.revision != function()->revision || !record.message.empty() ||
      record.state != version_state::loaded)
    pass.emit(load_observed{function(), trouble_});
}

} // namespace troupe::actors
