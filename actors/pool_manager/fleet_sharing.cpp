// How a fleet divides its workers' slots among routers. A lookup gets free slots if there are any,
// then those that other routers do not use, then a new worker, and at last its turn.

#include "actors/pool_manager/fleet.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

/// A router that used a worker this recently keeps a slot of it, if the asker can have another
/// worker. Otherwise calls that alternate between routers would never be warm.
constexpr duration warm_for = 10s;

/// So many routers are asked before a worker is started, and awaited for so long.
constexpr std::size_t max_lenders = 3;
constexpr duration offer_wait = 250ms;

/// When there are fewer slots than routers, each may use one for this long.
constexpr duration turn_length = 50ms;

/// Between two requests on behalf of a router that has some slots already.
constexpr duration ask_pause = 250ms;

} // namespace

void fleet::count_holdings() {
  for (auto& [name, router] : routers_)
    router.held = 0;
  for (const auto& one : workers_)
    if (is_lendable(one))
      for (const auto& lent : one.shares)
        routers_[lent.router].held += lent.slots;
}

/// The poorest first, and among equals the one that has waited longest for its turn. A lookup for
/// another revision is left out: one of us has yet to hear of an update.
std::vector<fleet::named_client*> fleet::askers() {
  std::vector<named_client*> found;
  for (auto& one : routers_)
    if (one.second.wants && is_current(one.second.wants->request.revision))
      found.push_back(&one);
  if (!found.empty())
    count_holdings();
  std::stable_sort(found.begin(), found.end(), [](const auto* a, const auto* b) {
    return std::tie(a->second.held, a->second.granted_at) <
           std::tie(b->second.held, b->second.granted_at);
  });
  return found;
}

/// The richest first, and among equals the one that was left alone longest.
std::vector<fleet::named_client*> fleet::holders(const turn& t) {
  std::vector<named_client*> found;
  for (auto& one : routers_)
    if (one.second.held > 0 && t.joined.contains(one.first))
      found.push_back(&one);
  std::stable_sort(found.begin(), found.end(), [](const auto* a, const auto* b) {
    return std::tie(b->second.held, a->second.asked_at) <
           std::tie(a->second.held, b->second.asked_at);
  });
  return found;
}

void fleet::widen_leases(std::uint32_t extra, turn& t) {
  for (auto& one : workers_) {
    if (!is_lendable(one) || one.shares.empty() || !one.is_in_reach(t))
      continue;
    const auto free = slots_per_worker() - std::min(slots_per_worker(), one.leased());
    const auto each = std::min(extra, free) / static_cast<std::uint32_t>(one.shares.size());
    for (auto& lent : one.shares) {
      lent.slots += each;
      if (each > 0)
        t.emit(lease_resized{{lent.router, uid_}, lent.id, each});
    }
  }
}

void fleet::narrow_leases(turn& t) {
  for (auto& one : workers_) {
    if (!is_current(one.loaded.revision) || one.leased() <= slots_per_worker())
      continue;
    std::uint64_t staying = 0;
    for (const auto& lent : one.shares)
      staying += lent.slots - lent.leaving;
    // In proportion, and rounded down: what is left over goes to whoever asks.
    for (auto& lent : one.shares) {
      const auto kept = lent.slots - lent.leaving;
      if (staying <= slots_per_worker() || kept == 0)
        continue;
      const auto taken =
          kept - static_cast<std::uint32_t>(std::uint64_t{kept} * slots_per_worker() / staying);
      lent.leaving += taken;
      t.emit(lease_resized{{lent.router, uid_}, lent.id, -std::int64_t{taken}});
    }
  }
}

void fleet::answer_lookups(turn& t) {
  struct recipient {
    named_client* router;
    std::uint64_t need;
    lookup_answered answer;
  };
  std::vector<recipient> all;
  for (auto* asker : askers()) {
    const auto& request = asker->second.wants->request;
    all.push_back({asker,
                   std::uint64_t{request.workers} * slots_per_worker(),
                   {request.from, request.attempt, {}, start_took_, load_took_}});
  }

  for (auto& one : workers_) {
    if (all.empty() || !is_lendable(one) || one.leased() >= slots_per_worker())
      continue;
    std::stable_sort(all.begin(), all.end(), [](const recipient& a, const recipient& b) {
      return a.router->second.held < b.router->second.held;
    });
    auto free = slots_per_worker() - one.leased();
    auto needy = static_cast<std::uint32_t>(
        std::count_if(all.begin(), all.end(), [](const recipient& to) { return to.need > 0; }));
    for (auto& [router, need, answer] : all) {
      if (need == 0 || free == 0)
        continue;
      const auto even_part = std::min((free - 1) / needy + 1, largest_grant(t)); // Rounded up.
      const auto slots = static_cast<std::uint32_t>(std::min<std::uint64_t>(need, even_part));
      answer.cold_starts += std::exchange(one.is_new, false) ? 1 : 0;
      answer.leases.push_back(grant(one, router->first, slots, t));
      router->second.held += slots;
      need -= slots;
      free -= slots;
      --needy;
    }
  }

  for (auto& [router, need, answer] : all) {
    if (answer.leases.empty())
      continue;
    auto& served = router->second;
    served.wants.reset();
    served.answered = answer.attempt;
    served.granted_at = t.now;
    served.turn_ends = t.now + turn_length;
    answer.failed_loads = std::exchange(untold_failures_, 0);
    t.emit(std::move(answer));
  }
}

lease fleet::grant(worker& one, const std::string& router, std::uint32_t slots, turn& t) {
  auto lent = std::find_if(one.shares.begin(), one.shares.end(),
                           [&](const share& held) { return held.router == router; });
  if (lent == one.shares.end())
    lent = one.shares.insert(lent, {++t.last_id, router});
  lent->slots += slots;
  one.last_used = t.now;
  return {lent->id, one.loaded.id, one.loaded.revision, one.loaded.where, slots};
}

/// Where several workers run anyway, every router should have a part of each.
std::uint32_t fleet::largest_grant(const turn& t) const {
  const auto routers = static_cast<std::uint32_t>(std::max<std::size_t>(t.joined.size(), 1));
  return min_workers() > 1 ? (slots_per_worker() - 1) / routers + 1 : all_slots;
}

/// Lets the workers of `MinScale` share the load: a router with room in one would ask for no other.
void fleet::spread(turn& t) {
  if (min_workers() < 2)
    return;
  count_holdings();
  for (const auto* user : holders(t)) {
    const auto& router = user->first;
    lookup_answered gift{{router, uid_}, 0, {}, start_took_, load_took_};
    std::size_t looked_at = 0;
    for (auto& one : workers_) {
      if (!is_lendable(one) || ++looked_at > min_workers() || one.leased() >= slots_per_worker())
        continue;
      const auto has_part = std::any_of(one.shares.begin(), one.shares.end(),
                                        [&](const share& lent) { return lent.router == router; });
      // Once only, since a router that has seen an update before us returns whatever it gets.
      if (!one.offered_to.insert(router).second || has_part)
        continue;
      gift.cold_starts += std::exchange(one.is_new, false) ? 1 : 0;
      gift.leases.push_back(
          grant(one, router, std::min(largest_grant(t), slots_per_worker() - one.leased()), t));
    }
    if (!gift.leases.empty())
      t.emit(std::move(gift));
  }
}

void fleet::fail_lookups(turn& t) {
  if (t.now >= retry_at_)
    return;
  const auto waiting = askers();
  // A worker that runs can serve every router in turn, but one whose lookup failed stops asking.
  const auto lenders = holders(t);
  const auto is_sole_user = waiting.size() == 1 && lenders == waiting;
  if (!lenders.empty() && !is_sole_user)
    return;
  for (auto* asker : waiting) {
    const auto request = asker->second.wants->request;
    asker->second.wants.reset();
    asker->second.answered = request.attempt;
    t.emit(lookup_failed{request.from, request.attempt, last_failure_, retry_at_ - t.now,
                         std::exchange(untold_failures_, 0)});
  }
}

void fleet::borrow(bool can_share, turn& t) {
  for (auto* asker : askers()) {
    auto& wants = *asker->second.wants;
    if (!std::exchange(wants.has_borrowed, true) && can_share) {
      auto lenders = holders(t);
      std::erase(lenders, asker);
      // The richest has most to spare, unless it is also the busiest: so the others take turns.
      std::stable_sort(
          lenders.begin() + (lenders.empty() ? 0 : 1), lenders.end(),
          [](const auto* a, const auto* b) { return a->second.asked_at < b->second.asked_at; });
      lenders.resize(std::min(lenders.size(), max_lenders));
      for (auto* lender : lenders) {
        ask(*lender, std::uint64_t{wants.request.workers} * slots_per_worker(), warm_for, t);
        wants.lenders.push_back(lender->first);
      }
      wants.offers_due = t.now + offer_wait;
    }
    if (wants.offers_due <= t.now)
      wants.lenders.clear();
    else if (!wants.lenders.empty())
      t.wake_by(wants.offers_due);
  }
}

/// No worker is coming soon, so the routers that have least get slots from those that have most.
void fleet::take_turns(turn& t) {
  const auto waiting = askers();
  if (waiting.empty())
    return;
  const auto lenders = holders(t);
  for (auto* asker : waiting) {
    auto& wants = *asker->second.wants;
    const auto lender = std::find_if(lenders.begin(), lenders.end(), [&](const auto* one) {
      return one != asker && one->second.turn_ends <= t.now;
    });
    const auto has_rival =
        std::any_of(lenders.begin(), lenders.end(), [&](const auto* one) { return one != asker; });
    if (!wants.is_ripe() || !has_rival)
      continue;
    if (wants.ask_after > t.now || lender == lenders.end()) {
      t.wake_by(wants.ask_after > t.now ? wants.ask_after : t.now + turn_length / 2);
      continue;
    }
    const auto has = asker->second.held;
    const auto lead = (*lender)->second.held - std::min(has, (*lender)->second.held);
    const auto need = std::uint64_t{wants.request.workers} * slots_per_worker();
    if (lead > 1 || has == 0)
      ask(**lender, std::clamp<std::uint64_t>(lead / 2, 1, need), 0s, t);
    else
      ask(**lender, need, ask_pause, t);
    (*lender)->second.turn_ends = t.now + turn_length;
    wants.ask_after = t.now + (has == 0 ? turn_length : ask_pause);
    t.wake_by(wants.ask_after);
  }
}

void fleet::ask(named_client& lender, std::uint64_t slots, duration if_idle_for, turn& t) {
  lender.second.asked_at = t.now;
  t.emit(slots_wanted{{lender.first, uid_},
                      function_->revision,
                      static_cast<std::uint32_t>(std::min<std::uint64_t>(slots, all_slots)),
                      if_idle_for});
}

} // namespace troupe::actors
