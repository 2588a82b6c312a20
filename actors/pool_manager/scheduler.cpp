#include "actors/pool_manager/scheduler.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

scheduler::scheduler(capacity limits, std::uint64_t first_id) : limits_{limits} {
  pass_.cores = limits.cores;
  pass_.last_id = first_id;
}

scheduler::effects scheduler::adopt(const std::vector<loaded_worker>& running, time_point now) {
  pass_.now = now;
  for (const auto& worker : running) {
    owners_[worker.id] = worker.function_uid;
    touch(worker.function_uid).members().adopt(worker, pass_);
  }
  return settle();
}

scheduler::effects scheduler::update(const std::vector<change<resolved_function>>& functions,
                                     time_point now) {
  pass_.now = now;
  knows_functions_ = true;
  const auto tell_fleet = [this](const std::string& uid, const function_ptr& value) {
    if (fleets_.contains(uid) || (value && (value->scaling().min_workers > 0 ||
                                            (value->history && value->history->candidate))))
      touch(uid).set_function(value, pass_);
  };
  for (const auto& [key, value] : functions) {
    const auto old = function(key);
    if (old && (!value || value->revision != old->revision))
      last_loads_.erase(old->meta().uid);
    if (old && (!value || value->meta().uid != old->meta().uid)) {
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
  pass_.now = now;
  for (const auto& uid : fleets_of_[router])
    change(touch(uid));
}

scheduler::effects scheduler::receive(const routers_expected& routers, time_point now) {
  pass_.now = now;
  awaited_ = routers.names;
  has_missed_reports_ = routers.have_any_vanished;
  is_adopting_ = true;
  return settle();
}

scheduler::effects scheduler::receive(const router_joined& router, time_point now) {
  pass_.joined.insert(router.name);
  for_fleets_of(router.name, now, [&](fleet& one) { one.mark_unconfirmed(router.name); });
  return settle();
}

scheduler::effects scheduler::receive(const router_reported& router, time_point now) {
  if (!pass_.joined.contains(router.name))
    return {};
  for_fleets_of(router.name, now,
                [&](fleet& one) { one.members().drop_unconfirmed(router.name, pass_); });
  awaited_.erase(router.name);
  return settle();
}

scheduler::effects scheduler::receive(const router_lost& router, time_point now) {
  pass_.joined.erase(router.name);
  for_fleets_of(router.name, now, [&](fleet& one) { one.mark_unconfirmed(router.name); });
  return settle();
}

scheduler::effects scheduler::receive(const router_gone& router, time_point now) {
  pass_.joined.erase(router.name);
  for_fleets_of(router.name, now,
                [&](fleet& one) { one.remove_router(router.name, router.disposition, pass_); });
  const auto used = std::move(fleets_of_[router.name]);
  fleets_of_.erase(router.name);
  for (const auto& uid : used)
    index_[uid].routers.erase(router.name);
  has_missed_reports_ |=
      router.disposition == router_exit::vanished && awaited_.contains(router.name);
  if (!router.has_successor)
    awaited_.erase(router.name);
  return settle();
}

void scheduler::note_interest(const holder& who) {
  if (index_[who.function_uid].routers.insert(who.router).second)
    fleets_of_[who.router].insert(who.function_uid);
}

void scheduler::end_adoption() {
  for (auto& [uid, one] : fleets_) {
    one.members().end_adoption(has_missed_reports_, pass_);
    unsettled_.insert(uid);
  }
}

scheduler::effects scheduler::receive(const load_began& event, time_point now) {
  const auto claimant = claimants_.find(event.claim);
  return claimant != claimants_.end() ? deliver(std::string{claimant->second}, event, now)
                                      : effects{};
}

scheduler::effects scheduler::receive(const worker_loaded& event, time_point now) {
  progressed_at_ = now;
  if (claimants_.erase(event.claim) > 0)
    last_loads_[event.worker.function_uid] = std::max(event.took, 1ns);
  owners_[event.worker.id] = event.worker.function_uid;
  return deliver(event.worker.function_uid, event, now);
}

scheduler::effects scheduler::receive(const load_failed& event, time_point now) {
  const auto claimant = claimants_.extract(event.claim);
  return claimant ? deliver(claimant.mapped(), event, now) : effects{};
}

scheduler::effects scheduler::receive(const worker_gone& event, time_point now) {
  const auto owner = owners_.extract(event.worker);
  if (owner)
    progressed_at_ = now;
  return owner ? deliver(owner.mapped(), event, now) : effects{};
}

scheduler::effects scheduler::receive(const cpu_measured& event, time_point now) {
  return deliver(event.function_uid, event, now);
}

scheduler::effects scheduler::pool_restarted(const std::string& pool_id, time_point now) {
  for (auto& [uid, one] : fleets_) {
    one.forget_claims(pool_id, pass_);
    unsettled_.insert(uid);
  }
  return advance(now);
}

scheduler::effects scheduler::recycle(const std::string& function_uid, time_point now) {
  pass_.now = now;
  touch(function_uid).recycle(pass_);
  return settle();
}

scheduler::effects scheduler::advance(time_point now) {
  pass_.now = now;
  for (auto next = deadlines_.begin(); next != deadlines_.end() && next->first <= now; ++next)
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
    place->second.set_function(known->second, pass_);
  return place->second;
}

void scheduler::recount(const std::string& uid) {
  const auto size = fleets_.at(uid).size();
  size_ = size_ + size - std::exchange(index_[uid].size, size);
}

void scheduler::settle_fleet(const std::string& uid) {
  auto& one = fleets_.at(uid);
  pass_.room = limits_.max_workers - std::min(limits_.max_workers, size_);
  pass_.due = never;
  const auto last_load = last_loads_.find(uid);
  pass_.usual_load = last_load != last_loads_.end() ? last_load->second : 0ns;
  one.settle(pass_);
  recount(uid);
  const auto due = one.is_blank() ? never : pass_.due;
  if (const auto before = std::exchange(index_[uid].due, due); before != due) {
    deadlines_.erase({before, uid});
    if (due != never)
      deadlines_.emplace(due, uid);
  }
  if (one.is_blank()) {
    for (const auto& router : index_[uid].routers)
      fleets_of_[router].erase(uid);
    fleets_.erase(uid);
    index_.erase(uid);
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
    order.emplace_back(!one.needs_first_worker(), one.starved_since(), uid);
  }
  std::sort(order.begin(), order.end());
  for (const auto& [runs, since, uid] : order)
    settle_fleet(uid);
  if (!unsettled_.empty())
    make_room();
  if (!deadlines_.empty())
    pass_.emit(wake_at{deadlines_.begin()->first});
  return take_effects();
}

scheduler::effects scheduler::take_effects() {
  for (const auto& effect : pass_.effects) {
    if (const auto* made = std::get_if<claim_worker>(&effect))
      claimants_[made->claim] = made->function->meta().uid;
    else if (const auto* dropped = std::get_if<withdraw_claim>(&effect);
             dropped != nullptr && dropped->is_forgotten)
      claimants_.erase(dropped->cancel.claim);
  }
  return std::exchange(pass_.effects, {});
}

} // namespace troupe::actors
