#include "local/launcher/process_table.hpp"

#include <algorithm>
#include <utility>

namespace troupe::local {

namespace {

/// A worker is stopped only once it has no call, so it needs no more than this to tidy up.
constexpr duration max_grace = 5s;
/// Enough for a runtime to log which of the function's own work it cuts off.
constexpr duration min_grace = 500ms;
/// A runtime that did not listen may be dying anyway, so wait for its exit, which says more.
constexpr duration exit_wait = 1s;

loaded_worker summary_of(const process_table::entry& one) {
  const auto& function = *one.claim.function;
  return {one.claim.worker, one.where, function.meta().uid, function.revision};
}

} // namespace

void process_table::provision(const environment& env, std::size_t size, bool has_waiting_claims,
                              bool has_new_listener, time_point now) {
  const auto pool = pool_id_of(env);
  pools_.insert(pool);
  for (auto& [worker, one] : entries_) {
    if (!has_new_listener || one.pool != pool)
      continue;
    one.is_reported_slow = false;
    if (one.stage == phase::ready)
      effects_.emplace_back(tell_pool{pool, worker_ready{worker}});
  }
  planner_.resize(pool, size, has_waiting_claims);
  report_trouble(pool, now);
  if (!env.spec.owner || size > 0)
    return;
  // Nobody waits for these starts, and one that never listens would hold up the pool's next claim.
  for (const auto& [worker, one] : entries_)
    if (one.pool == pool && one.stage == phase::starting)
      stop(worker, true, now);
  planner_.remove(pool);
}

void process_table::receive(const keep_pools& request, time_point now) {
  for (const auto& pool : pools_)
    if (!request.pool_ids.contains(pool))
      planner_.remove(pool);
  std::erase_if(pools_, [&](const std::string& pool) { return !request.pool_ids.contains(pool); });
  for (const auto& [worker, one] : entries_)
    if ((one.stage == phase::starting || one.stage == phase::ready) && !pools_.contains(one.pool))
      stop(worker, true, now);
}

void process_table::receive(const load_worker& request, time_point now) {
  auto* one = find(request.worker, phase::ready);
  if (one == nullptr) {
    effects_.emplace_back(load_failed{request.claim, {errc::worker_lost, "the worker is gone"}});
    return;
  }
  planner_.taken(one->pool, request.worker, now);
  one->stage = phase::loading;
  one->claim = request;
  one->load_began = now;
  one->deadline = now + request.function->scaling().start_timeout;
  effects_.emplace_back(request);
}

void process_table::receive(const abort_load& request, time_point now) {
  for (auto& [worker, one] : entries_)
    if (one.stage == phase::loading && one.claim.claim == request.claim)
      fail_load(one, {errc::interrupted, "no longer needed"}, now);
}

void process_table::receive(const stop_worker& request, time_point now) {
  if (entries_.contains(request.worker) && find(request.worker, phase::loading) == nullptr)
    stop(request.worker, request.at_once, now);
}

void process_table::started(const worker_id& worker, const environment& env, time_point now) {
  entries_[worker] = {pool_id_of(env), std::clamp(env.spec.grace_period, min_grace, max_grace)};
  // A function's own command may do all its loading before it listens.
  if (!env.spec.owner)
    entries_[worker].slow_at = now + start_patience;
  planner_.started(pool_id_of(env), worker, now);
}

void process_table::start_ended(const worker_id& worker, bool is_ready, time_point now) {
  auto* one = find(worker, phase::starting);
  if (one == nullptr)
    return;
  if (!is_ready) {
    one->deadline = now + exit_wait;
    return;
  }
  one->stage = phase::ready;
  planner_.ready(one->pool, worker);
  // The pool can start workers, so those that lag behind this one are not its trouble.
  for (auto& [id, other] : entries_)
    if (other.pool == one->pool)
      other.slow_at = never;
  effects_.emplace_back(tell_pool{one->pool, worker_ready{worker}});
}

void process_table::load_ended(const worker_id& worker, const outcome<load_result>& result,
                               time_point now) {
  auto* one = find(worker, phase::loading);
  if (one == nullptr)
    return;
  if (const auto* why = std::get_if<failure>(&result))
    return fail_load(*one, *why, now);
  if (one->ending)
    return fail_load(*one, {errc::load_failed, "right after loading, the worker " + *one->ending},
                     now);
  const auto& [where, fetch_took] = std::get<load_result>(result);
  one->stage = phase::loaded;
  one->where = where;
  one->deadline = never;
  effects_.emplace_back(
      worker_loaded{one->claim.claim, summary_of(*one), now - one->load_began, fetch_took});
}

void process_table::process_ended(const worker_id& worker, const std::string& how, time_point now) {
  auto& one = entries_.at(worker);
  if (one.stage == phase::loading) {
    one.ending = how; // The load's own outcome will say more.
    return;
  }
  if (one.claim.function) {
    effects_.emplace_back(worker_gone{worker});
  } else {
    const auto was_killed_as_late = one.stage == phase::starting && one.deadline <= now;
    const auto cause =
        was_killed_as_late ? "did not listen within " + format_duration(start_limit) : how;
    planner_.died(one.pool, worker, {errc::load_failed, "the runtime " + cause}, now);
    if (one.stage == phase::ready)
      effects_.emplace_back(tell_pool{one.pool, worker_crashed{worker, "the runtime " + cause}});
    effects_.emplace_back(tell_pool{one.pool, worker_gone{worker}});
    report_trouble(one.pool, now);
  }
  entries_.erase(worker);
}

std::vector<process_table::effect> process_table::settle(time_point now) {
  for (auto& [worker, one] : entries_) {
    if (one.stage == phase::loading && one.deadline <= now)
      fail_load(one,
                {errc::load_failed, "loading took longer than the SpecializationTimeout of " +
                                        format_duration(one.deadline - one.load_began)},
                now);
    if (one.deadline <= now)
      effects_.emplace_back(signal_process{worker, true});
    if (one.stage == phase::starting && one.slow_at <= now && !one.is_reported_slow)
      report_slow_start(one);
  }
  std::erase_if(entries_, [](const auto& one) {
    return one.second.ending && one.second.stage == phase::stopping;
  });

  // A log is dropped only after its last worker, whose output would bring it back.
  std::erase_if(deleted_, [this](const std::string& uid) {
    for (const auto& [worker, one] : entries_)
      if (one.claim.function && one.claim.function->meta().uid == uid)
        return false;
    effects_.emplace_back(forget_log{uid});
    return true;
  });
  return std::exchange(effects_, {});
}

time_point process_table::next_deadline(time_point now) const {
  auto earliest = planner_.next_review(now);
  for (const auto& [worker, one] : entries_)
    for (const auto when : {one.deadline, one.slow_at})
      if (when > now)
        earliest = std::min(earliest, when);
  return earliest;
}

std::vector<loaded_worker> process_table::loaded() const {
  std::vector<loaded_worker> all;
  for (const auto& [worker, one] : entries_)
    if (one.stage == phase::loaded)
      all.push_back(summary_of(one));
  return all;
}

process_table::entry* process_table::find(const worker_id& worker, phase stage) {
  const auto found = entries_.find(worker);
  return found != entries_.end() && found->second.stage == stage ? &found->second : nullptr;
}

void process_table::fail_load(entry& one, failure why, time_point now) {
  if (why.code != errc::interrupted && why.code != errc::worker_lost) {
    why.code = errc::load_failed;
    effects_.emplace_back(log_load_failure{one.claim, why.message});
  }
  effects_.emplace_back(
      load_failed{one.claim.claim, std::move(why), one.claim.worker, one.load_began});
  stop(one.claim.worker, true, now);
}

void process_table::stop(const worker_id& worker, bool at_once, time_point now) {
  auto& one = entries_.at(worker);
  planner_.taken(one.pool, worker, now);
  one.stage = phase::stopping;
  one.deadline = at_once ? now : std::min(one.deadline, now + one.grace);
  if (one.deadline > now)
    effects_.emplace_back(signal_process{worker});
}

void process_table::report_trouble(const std::string& pool, time_point now) {
  if (auto why = planner_.trouble(pool, now))
    effects_.emplace_back(tell_pool{pool, start_failed{std::move(*why)}});
}

void process_table::report_slow_start(entry& one) {
  one.is_reported_slow = true;
  const auto is_ready_in_pool = [&](const auto& other) {
    return other.second.pool == one.pool && other.second.stage == phase::ready;
  };
  if (std::ranges::any_of(entries_, is_ready_in_pool))
    return;
  const auto message = "the runtime is not listening after " + format_duration(start_patience) +
                       "; a command must listen on the port in $PORT";
  effects_.emplace_back(tell_pool{one.pool, start_failed{{errc::load_failed, message}, true}});
}

} // namespace troupe::local
