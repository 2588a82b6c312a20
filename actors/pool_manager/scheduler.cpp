#include "actors/pool_manager/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

constexpr duration starvation_review = 250ms;

/// A function that already runs only gets the place of a worker that has been idle this long,
/// or two busy functions would keep evicting each other.
constexpr duration min_idle_for_growth = 1s;

/// A function with no worker waits this long for an idle one. Then a busy one is drained.
constexpr duration starvation_limit = 1s;

} // namespace

scheduler::scheduler(capacity limits, std::uint64_t first_id) : limits_{limits} {
  turn_.cores = limits.cores;
  turn_.last_id = first_id;
}

scheduler::effects scheduler::adopt(const std::vector<loaded_worker>& running, time_point now) {
  turn_.now = now;
  for (const auto& worker : running) {
    owners_[worker.id] = worker.function_uid;
    touch(worker.function_uid).adopt(worker, turn_);
  }
  return settle();
}

scheduler::effects scheduler::update(const std::vector<change<resolved_function>>& functions,
                                     time_point now) {
  turn_.now = now;
  knows_functions_ = true;
  const auto tell_fleet = [this](const std::string& uid, const function_ptr& value) {
    if (fleets_.contains(uid) || (value && value->scaling().min_workers > 0))
      touch(uid).set_function(value, turn_);
  };
  for (const auto& [key, value] : functions) {
    if (const auto old = function(key); old && (!value || value->meta().uid != old->meta().uid)) {
      by_key_.erase(key);
      by_uid_.erase(old->meta().uid);
      tell_fleet(old->meta().uid, nullptr);
    }
    if (value) {
      by_key_[key] = by_uid_[value->meta().uid] = value;
      tell_fleet(value->meta().uid, value);
    }
  }
  return settle();
}

template <class Change>
void scheduler::for_fleets_of(const std::string& router, time_point now, Change change) {
  turn_.now = now;
  for (const auto& uid : fleets_of_[router])
    change(touch(uid));
}

scheduler::effects scheduler::receive(const routers_expected& routers, time_point now) {
  turn_.now = now;
  awaited_ = routers.names;
  has_missed_reports_ = routers.have_any_vanished;
  is_adopting_ = true;
  return settle();
}

scheduler::effects scheduler::receive(const router_joined& router, time_point now) {
  turn_.joined.insert(router.name);
  for_fleets_of(router.name, now, [&](fleet& one) { one.doubt(router.name); });
  return settle();
}

scheduler::effects scheduler::receive(const router_reported& router, time_point now) {
  if (!turn_.joined.contains(router.name))
    return {};
  for_fleets_of(router.name, now, [&](fleet& one) { one.drop_unconfirmed(router.name, turn_); });
  awaited_.erase(router.name);
  return settle();
}

scheduler::effects scheduler::receive(const router_lost& router, time_point now) {
  turn_.joined.erase(router.name);
  for_fleets_of(router.name, now, [&](fleet& one) { one.doubt(router.name); });
  return settle();
}

scheduler::effects scheduler::receive(const router_gone& router, time_point now) {
  turn_.joined.erase(router.name);
  for_fleets_of(router.name, now, [&](fleet& one) {
    one.bury(router.name, router.fate == router_fate::drained, turn_);
  });
  const auto used = std::move(fleets_of_[router.name]);
  fleets_of_.erase(router.name);
  for (const auto& uid : used)
    bookmarks_[uid].routers.erase(router.name);
  has_missed_reports_ |= router.fate == router_fate::vanished && awaited_.contains(router.name);
  awaited_.erase(router.name);
  return settle();
}

void scheduler::note_interest(const holder& who) {
  if (bookmarks_[who.function_uid].routers.insert(who.router).second)
    fleets_of_[who.router].insert(who.function_uid);
}

void scheduler::end_adoption() {
  for (auto& [uid, one] : fleets_) {
    one.end_adoption(has_missed_reports_, turn_);
    unsettled_.insert(uid);
  }
}

scheduler::effects scheduler::receive(const worker_loaded& event, time_point now) {
  claimants_.erase(event.claim);
  owners_[event.worker.id] = event.worker.function_uid;
  return deliver(event.worker.function_uid, event, now);
}

scheduler::effects scheduler::receive(const load_failed& event, time_point now) {
  const auto claimant = claimants_.extract(event.claim);
  return claimant ? deliver(claimant.mapped(), event, now) : effects{};
}

scheduler::effects scheduler::receive(const worker_gone& event, time_point now) {
  const auto owner = owners_.extract(event.worker);
  return owner ? deliver(owner.mapped(), event, now) : effects{};
}

scheduler::effects scheduler::receive(const cpu_measured& event, time_point now) {
  return deliver(event.function_uid, event, now);
}

scheduler::effects scheduler::pool_restarted(const std::string& pool_id, time_point now) {
  for (auto& [uid, one] : fleets_) {
    one.forget_claims(pool_id, turn_);
    unsettled_.insert(uid);
  }
  return advance(now);
}

scheduler::effects scheduler::recycle(const std::string& function_uid, time_point now) {
  turn_.now = now;
  touch(function_uid).recycle(turn_);
  return settle();
}

scheduler::effects scheduler::advance(time_point now) {
  turn_.now = now;
  for (auto next = agenda_.begin(); next != agenda_.end() && next->first <= now; ++next)
    unsettled_.insert(next->second);
  return settle();
}

function_ptr scheduler::function(const object_key& key) const {
  const auto found = by_key_.find(key);
  return found == by_key_.end() ? nullptr : found->second;
}

fleet& scheduler::touch(const std::string& uid) {
  unsettled_.insert(uid);
  const auto [place, is_new] = fleets_.try_emplace(uid, uid);
  if (const auto known = by_uid_.find(uid); is_new && known != by_uid_.end())
    place->second.set_function(known->second, turn_);
  return place->second;
}

void scheduler::recount(const std::string& uid) {
  const auto size = fleets_.at(uid).size();
  size_ = size_ + size - std::exchange(bookmarks_[uid].size, size);
}

void scheduler::settle_fleet(const std::string& uid) {
  auto& one = fleets_.at(uid);
  turn_.room = limits_.max_workers - std::min(limits_.max_workers, size_);
  turn_.due = never;
  one.settle(turn_);
  recount(uid);
  const auto due = one.is_blank() ? never : turn_.due;
  if (const auto before = std::exchange(bookmarks_[uid].due, due); before != due) {
    agenda_.erase({before, uid});
    if (due != never)
      agenda_.emplace(due, uid);
  }
  if (one.is_blank()) {
    for (const auto& router : bookmarks_[uid].routers)
      fleets_of_[router].erase(uid);
    fleets_.erase(uid);
    bookmarks_.erase(uid);
  } else if (one.starved_since() != never) {
    unsettled_.insert(uid);
  }
}

scheduler::effects scheduler::settle() {
  if (!knows_functions_)
    return take_effects();
  if (awaited_.empty() && std::exchange(is_adopting_, false))
    end_adoption();
  // Room goes to callers whose function has nothing, and then to those that have waited longest.
  std::vector<std::tuple<bool, time_point, std::string>> order;
  for (const auto& uid : std::exchange(unsettled_, {})) {
    recount(uid);
    const auto& one = fleets_.at(uid);
    order.emplace_back(!one.is_cold() || !one.has_callers(), one.starved_since(), uid);
  }
  std::sort(order.begin(), order.end());
  for (const auto& [runs, since, uid] : order)
    settle_fleet(uid);
  if (!unsettled_.empty())
    make_room();
  if (!agenda_.empty())
    turn_.emit(wake_at{agenda_.begin()->first});
  return take_effects();
}

scheduler::effects scheduler::take_effects() {
  for (const auto& effect : turn_.effects) {
    if (const auto* made = std::get_if<claim_worker>(&effect))
      claimants_[made->claim] = made->function->meta().uid;
    else if (const auto* dropped = std::get_if<withdraw_claim>(&effect);
             dropped != nullptr && dropped->cancel.even_if_loading)
      claimants_.erase(dropped->cancel.claim);
  }
  return std::exchange(turn_.effects, {});
}

void scheduler::make_room() {
  const auto now = turn_.now;
  turn_.emit(wake_at{now + starvation_review});
  auto cold_since = never;
  for (const auto& uid : unsettled_)
    if (const auto& starved = fleets_.at(uid); starved.is_cold() && starved.has_callers())
      cold_since = std::min(cold_since, starved.starved_since());

  std::vector<std::pair<fleet*, fleet::worker*>> candidates;
  auto kept = candidates; // For `MinScale`.
  std::size_t about_to_end = 0;
  std::size_t draining = 0;
  for (auto& [uid, owner] : fleets_) {
    for (auto& worker : owner.workers()) {
      // Its holders cannot be asked, and will return nothing.
      if (!worker.is_in_reach(turn_))
        continue;
      if (worker.stage == fleet::worker::phase::draining)
        ++draining;
      else if (worker.is_leaving())
        ++about_to_end;
      else
        (owner.is_needed_for_minimum(worker) ? kept : candidates).emplace_back(&owner, &worker);
    }
  }
  if (candidates.empty() && cold_since <= now - starvation_limit)
    candidates = std::move(kept);
  if (about_to_end >= unsettled_.size() || candidates.empty())
    return;

  if (draining == 0 && cold_since <= now - starvation_limit) {
    const auto& [owner, worker] =
        *std::max_element(candidates.begin(), candidates.end(), [](const auto& a, const auto& b) {
          return a.first->size() < b.first->size();
        });
    owner->retire(*worker, 0s, turn_);
    return;
  }

  const auto min_idle = cold_since != never ? 1ns : min_idle_for_growth;
  std::erase_if(candidates, [&](const auto& one) {
    return one.second->ask_after > now || one.second->last_used > now - min_idle;
  });
  if (candidates.empty())
    return;
  std::sort(candidates.begin(), candidates.end(),
            [](const auto& a, const auto& b) { return a.second->last_used < b.second->last_used; });
  // We only know a lower bound of each last use. If this worker really has been idle for longer
  // than the runner-up can have been, it is the idlest; if not, its holder corrects our figure.
  const auto runner_up = candidates.size() > 1 ? now - candidates[1].second->last_used : min_idle;
  candidates[0].first->retire(*candidates[0].second, runner_up, turn_);
}

} // namespace troupe::actors
