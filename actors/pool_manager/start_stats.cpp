#include "actors/pool_manager/start_stats.hpp"

namespace troupe::actors {

namespace {

/// The function's condition and log have the full error text.
constexpr std::size_t max_error_bytes = 1024;

} // namespace

void start_stats::claimed(const claim_worker& claim, time_point now) {
  const auto& meta = claim.function->meta();
  claims_[claim.claim] = {meta.uid, now};
  by_function_.try_emplace(meta.uid, record{claim.function->key()});
}

void start_stats::adopted(const loaded_worker& worker, time_point now) {
  workers_[worker.id] = {worker.function_uid, now};
}

void start_stats::receive(const worker_loaded& event, time_point now, wall_time wall) {
  adopted(event.worker, now);
  const auto claim = claims_.extract(event.claim);
  auto* starts = claim ? starts_of(claim.mapped()) : nullptr;
  if (starts == nullptr)
    return;
  cold_start start{wall, event.worker.id, std::max(0ns, now - claim.mapped().when - event.took),
                   event.fetch_took, std::max(0ns, event.took - event.fetch_took)};
  totals_.waiting.add(start.waiting);
  totals_.fetching.add(start.fetching);
  totals_.loading.add(start.loading);
  ++totals_.per_second.at(wall.time_since_epoch() / 1s);
  ++starts->succeeded;
  remember(starts->recent, std::move(start), max_recent_starts);
}

void start_stats::receive(const load_failed& event, time_point now, wall_time wall) {
  const auto claim = claims_.extract(event.claim);
  auto* starts = claim ? starts_of(claim.mapped()) : nullptr;
  if (starts == nullptr || event.why.code == errc::interrupted)
    return;
  const auto load_began = std::min(event.load_began, now);
  ++starts->failed;
  remember(starts->recent,
           {wall, event.worker, load_began - claim.mapped().when, 0ns, now - load_began,
            event.why.message.substr(0, max_error_bytes)},
           max_recent_starts);
}

void start_stats::receive(const worker_gone& event, time_point now) {
  const auto worker = workers_.extract(event.worker);
  if (auto* starts = worker ? starts_of(worker.mapped()) : nullptr)
    starts->lifetimes.add(now - worker.mapped().when);
}

duration start_stats::age_of(const worker_id& worker, time_point now) const {
  const auto found = workers_.find(worker);
  return found == workers_.end() ? 0ns : now - found->second.when;
}

function_starts* start_stats::starts_of(const beginning& one) {
  const auto found = by_function_.find(one.function_uid);
  return found == by_function_.end() ? nullptr : &found->second.starts;
}

} // namespace troupe::actors
