// Which worker gives way when a function wants one and the node has no room.

#include "actors/pool_manager/scheduler.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

constexpr duration starvation_review = 250ms;

/// A function that already runs only gets the place of a worker that has been idle this long,
/// multiplied by the ratio of its size to that of the worker's function. Otherwise busy functions
/// would keep evicting each other, and a large one all the small ones.
constexpr duration min_idle_for_growth = 1s;

/// A function with no worker waits this long for any worker to come or go. Then a busy one is
/// drained.
constexpr duration starvation_limit = 1s;

/// While half the node's room is taken by workers yet to start, a further one would only queue
/// behind them. A warm worker is then safe unless it is this idle, or the starts are stuck as long.
constexpr duration max_wait_behind_starts = 10s;

struct candidate {
  fleet* owner = nullptr;
  fleet::worker* worker = nullptr;
};

struct room_usage {
  std::vector<candidate> candidates;
  std::vector<candidate> kept; ///< Workers that `MinScale` needs.
  std::size_t starting = 0;
  std::size_t draining = 0;
  std::size_t about_to_end = 0;
};

room_usage usage_of(std::map<std::string, fleet>& fleets, const scheduling_pass& pass) {
  room_usage all;
  for (auto& [uid, owner] : fleets) {
    all.starting += owner.size() - owner.workers().size();
    for (auto& worker : owner.members().all()) {
      // This worker's holders cannot be asked, and will return nothing.
      if (!worker.is_reachable(pass))
        continue;
      if (worker.stage == fleet::worker::phase::draining)
        ++all.draining;
      else if (worker.is_leaving())
        ++all.about_to_end;
      else if (!owner.members().is_staged(worker))
        (owner.members().is_needed_for_minimum(worker) ? all.kept : all.candidates)
            .push_back({&owner, &worker});
    }
  }
  return all;
}

/// Drains the least recently used worker of the function that has most workers.
void drain_one(const std::vector<candidate>& candidates, scheduling_pass& pass) {
  const auto victim = std::ranges::max(candidates, {}, [&](const candidate& one) {
    return std::pair{one.owner->size(), pass.now - one.worker->last_used};
  });
  victim.owner->members().retire(*victim.worker, 0s, pass);
}

template <class MinIdle>
void evict_idlest(std::vector<candidate> candidates, MinIdle min_idle_of, scheduling_pass& pass) {
  std::erase_if(candidates, [&](const candidate& one) {
    return one.worker->ask_after > pass.now || one.worker->last_used > pass.now - min_idle_of(one);
  });
  if (candidates.empty())
    return;
  std::ranges::sort(candidates, {}, [](const candidate& one) { return one.worker->last_used; });
  // We only know a lower bound of each last use. If this worker really has been idle for longer
  // than the runner-up can have been, it is the idlest; if not, its holder corrects our figure.
  const auto runner_up = candidates.size() > 1 ? pass.now - candidates[1].worker->last_used : 0ns;
  const auto& victim = candidates.front();
  victim.owner->members().retire(*victim.worker, std::max(runner_up, min_idle_of(victim)), pass);
}

} // namespace

void scheduler::make_room() {
  const auto now = pass_.now;
  pass_.emit(wake_at{now + starvation_review});
  auto cold_since = never;
  auto smallest = limits_.max_workers;
  for (const auto& uid : unsettled_) {
    const auto& starved = fleets_.at(uid);
    smallest = std::min(smallest, starved.size());
    if (starved.needs_first_worker())
      cold_since = std::min(cold_since, starved.starved_since());
  }

  auto all = usage_of(fleets_, pass_);
  const auto is_behind_starts = 2 * all.starting >= limits_.max_workers;
  const auto is_overdue = std::max(cold_since, progressed_at_) <=
                          now - (is_behind_starts ? max_wait_behind_starts : starvation_limit);
  if (all.candidates.empty() && is_overdue)
    all.candidates = std::move(all.kept);
  if (all.about_to_end >= unsettled_.size() || all.candidates.empty())
    return;
  if (all.draining == 0 && is_overdue)
    return drain_one(all.candidates, pass_);

  const auto min_idle_of = [&](const candidate& one) {
    const auto lead = static_cast<int>(std::max<std::size_t>(smallest / one.owner->size(), 1));
    return std::max(cold_since != never ? 1ns : lead * min_idle_for_growth,
                    is_behind_starts ? max_wait_behind_starts : 0ns);
  };
  evict_idlest(std::move(all.candidates), min_idle_of, pass_);
}

} // namespace troupe::actors
