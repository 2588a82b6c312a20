#include "actors/pool_manager/slot_sharing.hpp"

#include <algorithm>
#include <tuple>

namespace troupe::actors {

namespace {

/// A router that used a worker this recently keeps a slot of it, if the asker can have another
/// worker. Otherwise calls that alternate between routers would never be warm.
constexpr duration warm_for = 10s;

/// At most `max_lenders` routers are asked, and awaited for `offer_wait`, before a worker starts.
constexpr std::size_t max_lenders = 3;
constexpr duration offer_wait = 250ms;

/// When there are fewer slots than routers, each may use one for this long.
constexpr duration turn_length = 50ms;

/// The pause between two requests on behalf of a router that has some slots already.
constexpr duration ask_pause = 250ms;

} // namespace

void slot_sharing::receive(const lookup& request) {
  auto& requester = routers_[request.from.router];
  // A restated demand crossed our answer. Its sender thinks the lookup closed, and never would
  // close it.
  if (requester.answered == request.attempt)
    return;
  if (request.workers == 0)
    requester.wants.reset();
  else if (requester.wants && requester.wants->request.attempt == request.attempt)
    requester.wants->request = request;
  else
    requester.wants = demand{request};
}

void slot_sharing::receive(const slots_offered& message) {
  for (auto& [name, router] : routers_)
    if (router.wants)
      std::erase(router.wants->lenders, message.from.router);
}

bool slot_sharing::has_lookups() const {
  return std::any_of(routers_.begin(), routers_.end(),
                     [](const named_client& one) { return one.second.wants.has_value(); });
}

void slot_sharing::reset_router(const std::string& router) {
  if (const auto known = routers_.find(router); known != routers_.end())
    known->second = {};
}

void slot_sharing::note_start(duration start_took, duration load_took) {
  start_took_ = start_took;
  load_took_ = load_took;
}

void slot_sharing::distribute(scheduling_pass& pass) {
  narrow_leases(pass);
  answer_lookups(pass);
  spread(pass);
  fail_lookups(pass);
}

/// Being asked for slots, even for none, ends a router's own back-off.
void slot_sharing::end_back_off(scheduling_pass& pass) {
  for (const auto& [name, router] : routers_)
    if (pass.joined.contains(name))
      pass.emit(slots_wanted{{name, workers_.uid()}, workers_.function()->revision});
}

std::size_t slot_sharing::unmet_demand() {
  std::size_t wanted = 0;
  for (const auto* requester : requesters())
    wanted +=
        requester->second.wants->needs_new_worker() ? requester->second.wants->request.workers : 0;
  return wanted;
}

void slot_sharing::count_holdings() {
  for (auto& [name, router] : routers_)
    router.held = 0;
  for (const auto& one : workers_.all())
    if (workers_.is_lendable(one))
      for (const auto& lent : one.shares)
        routers_[lent.router].held += lent.slots;
}

/// The routers with a lookup: fewest slots first, then the longest since a grant. A lookup for
/// another revision is left out, since the router or we have yet to hear of an update.
std::vector<slot_sharing::named_client*> slot_sharing::requesters() {
  std::vector<named_client*> found;
  for (auto& one : routers_)
    if (one.second.wants && workers_.is_current(one.second.wants->request.revision))
      found.push_back(&one);
  if (!found.empty())
    count_holdings();
  std::stable_sort(found.begin(), found.end(), [](const auto* a, const auto* b) {
    return std::tie(a->second.held, a->second.granted_at) <
           std::tie(b->second.held, b->second.granted_at);
  });
  return found;
}

/// The routers that hold slots: most slots first, then the longest since being asked for any.
std::vector<slot_sharing::named_client*> slot_sharing::holders(const scheduling_pass& pass) {
  std::vector<named_client*> found;
  for (auto& one : routers_)
    if (one.second.held > 0 && pass.joined.contains(one.first))
      found.push_back(&one);
  std::stable_sort(found.begin(), found.end(), [](const auto* a, const auto* b) {
    return std::tie(b->second.held, a->second.asked_at) <
           std::tie(a->second.held, b->second.asked_at);
  });
  return found;
}

void slot_sharing::widen_leases(std::uint32_t extra, scheduling_pass& pass) {
  for (auto& one : workers_.all()) {
    if (!workers_.is_lendable(one) || one.shares.empty() || !one.is_reachable(pass))
      continue;
    const auto free =
        workers_.slots_per_worker() - std::min(workers_.slots_per_worker(), one.leased());
    const auto each = std::min(extra, free) / static_cast<std::uint32_t>(one.shares.size());
    for (auto& lent : one.shares) {
      lent.slots += each;
      if (each > 0)
        pass.emit(lease_resized{{lent.router, workers_.uid()}, lent.id, each});
    }
  }
}

void slot_sharing::narrow_leases(scheduling_pass& pass) {
  for (auto& one : workers_.all()) {
    if (!workers_.is_current(one.loaded.revision) || one.leased() <= workers_.slots_per_worker())
      continue;
    std::uint64_t staying = 0;
    for (const auto& lent : one.shares)
      staying += lent.slots - lent.leaving;
    // Leases shrink in proportion, rounded down. The remainder goes to whichever router asks.
    for (auto& lent : one.shares) {
      const auto kept = lent.slots - lent.leaving;
      if (staying <= workers_.slots_per_worker() || kept == 0)
        continue;
      const auto taken = kept - static_cast<std::uint32_t>(std::uint64_t{kept} *
                                                           workers_.slots_per_worker() / staying);
      lent.leaving += taken;
      pass.emit(lease_resized{{lent.router, workers_.uid()}, lent.id, -std::int64_t{taken}});
    }
  }
}

void slot_sharing::answer_lookups(scheduling_pass& pass) {
  struct recipient {
    named_client* router;
    std::uint64_t need;
    lookup_answered answer;
  };
  std::vector<recipient> all;
  for (auto* requester : requesters()) {
    const auto& request = requester->second.wants->request;
    all.push_back({requester,
                   std::uint64_t{request.workers} * workers_.slots_per_worker(),
                   {request.from, request.attempt, {}, start_took_, load_took_}});
  }

  for (auto& one : workers_.all()) {
    if (all.empty() || !workers_.is_lendable(one) || one.leased() >= workers_.slots_per_worker())
      continue;
    std::stable_sort(all.begin(), all.end(), [](const recipient& a, const recipient& b) {
      return a.router->second.held < b.router->second.held;
    });
    auto free = workers_.slots_per_worker() - one.leased();
    auto needy = static_cast<std::uint32_t>(
        std::count_if(all.begin(), all.end(), [](const recipient& to) { return to.need > 0; }));
    for (auto& [router, need, answer] : all) {
      if (need == 0 || free == 0)
        continue;
      const auto even_part = std::min((free - 1) / needy + 1, largest_grant(pass)); // Rounded up.
      const auto slots = static_cast<std::uint32_t>(std::min<std::uint64_t>(need, even_part));
      answer.cold_starts += std::exchange(one.is_new, false) ? 1 : 0;
      answer.leases.push_back(grant(one, router->first, slots, pass));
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
    served.granted_at = pass.now;
    served.turn_ends = pass.now + turn_length;
    answer.failed_loads = back_off_.take_unreported();
    pass.emit(std::move(answer));
  }
}

lease slot_sharing::grant(worker& one, const std::string& router, std::uint32_t slots,
                          scheduling_pass& pass) {
  auto lent = std::find_if(one.shares.begin(), one.shares.end(),
                           [&](const share& held) { return held.router == router; });
  if (lent == one.shares.end())
    lent = one.shares.insert(lent, {++pass.last_id, router});
  lent->slots += slots;
  one.last_used = pass.now;
  return {lent->id, one.loaded.id, one.loaded.revision, one.loaded.where, slots};
}

/// If `MinScale` keeps several workers, every router should have a part of each.
std::uint32_t slot_sharing::largest_grant(const scheduling_pass& pass) const {
  const auto routers = static_cast<std::uint32_t>(std::max<std::size_t>(pass.joined.size(), 1));
  return workers_.min_workers() > 1 ? (workers_.slots_per_worker() - 1) / routers + 1 : all_slots;
}

/// Lets the workers of `MinScale` share the load: a router with room in one would ask for no other.
void slot_sharing::spread(scheduling_pass& pass) {
  if (workers_.min_workers() < 2)
    return;
  count_holdings();
  for (const auto* user : holders(pass)) {
    const auto& router = user->first;
    lookup_answered unasked{{router, workers_.uid()}, 0, {}, start_took_, load_took_};
    std::size_t looked_at = 0;
    for (auto& one : workers_.all()) {
      if (!workers_.is_lendable(one) || ++looked_at > workers_.min_workers() ||
          one.leased() >= workers_.slots_per_worker())
        continue;
      const auto has_part = std::any_of(one.shares.begin(), one.shares.end(),
                                        [&](const share& lent) { return lent.router == router; });
      // Offer a worker only once: a router that saw an update before us returns all it gets.
      if (!one.offered_to.insert(router).second || has_part)
        continue;
      unasked.cold_starts += std::exchange(one.is_new, false) ? 1 : 0;
      unasked.leases.push_back(
          grant(one, router,
                std::min(largest_grant(pass), workers_.slots_per_worker() - one.leased()), pass));
    }
    if (!unasked.leases.empty())
      pass.emit(std::move(unasked));
  }
}

void slot_sharing::fail_lookups(scheduling_pass& pass) {
  if (pass.now >= back_off_.retry_at())
    return;
  const auto waiting = requesters();
  // A worker that runs can serve every router in turn, but one whose lookup failed stops asking.
  const auto lenders = holders(pass);
  const auto is_sole_user = waiting.size() == 1 && lenders == waiting;
  if (!lenders.empty() && !is_sole_user)
    return;
  for (auto* requester : waiting) {
    const auto request = requester->second.wants->request;
    requester->second.wants.reset();
    requester->second.answered = request.attempt;
    pass.emit(lookup_failed{request.from, request.attempt, back_off_.last_failure(),
                            back_off_.retry_at() - pass.now, back_off_.take_unreported()});
  }
}

void slot_sharing::borrow(bool can_share, scheduling_pass& pass) {
  for (auto* requester : requesters()) {
    auto& wants = *requester->second.wants;
    if (!std::exchange(wants.has_borrowed, true) && can_share) {
      auto lenders = holders(pass);
      std::erase(lenders, requester);
      // The largest holder has most to spare, but may also be the busiest, so the others rotate.
      std::stable_sort(
          lenders.begin() + (lenders.empty() ? 0 : 1), lenders.end(),
          [](const auto* a, const auto* b) { return a->second.asked_at < b->second.asked_at; });
      lenders.resize(std::min(lenders.size(), max_lenders));
      for (auto* lender : lenders) {
        ask(*lender, std::uint64_t{wants.request.workers} * workers_.slots_per_worker(), warm_for,
            pass);
        wants.lenders.push_back(lender->first);
      }
      wants.offers_due = pass.now + offer_wait;
    }
    if (wants.offers_due <= pass.now)
      wants.lenders.clear();
    else if (!wants.lenders.empty())
      pass.wake_by(wants.offers_due);
  }
}

/// No worker is coming soon, so the routers that have least get slots from those that have most.
void slot_sharing::take_turns(scheduling_pass& pass) {
  const auto waiting = requesters();
  if (waiting.empty())
    return;
  const auto lenders = holders(pass);
  for (auto* requester : waiting) {
    auto& wants = *requester->second.wants;
    const auto lender = std::find_if(lenders.begin(), lenders.end(), [&](const auto* one) {
      return one != requester && one->second.turn_ends <= pass.now;
    });
    const auto has_rival = std::any_of(lenders.begin(), lenders.end(),
                                       [&](const auto* one) { return one != requester; });
    if (!wants.needs_new_worker() || !has_rival)
      continue;
    if (wants.ask_after > pass.now || lender == lenders.end()) {
      pass.wake_by(wants.ask_after > pass.now ? wants.ask_after : pass.now + turn_length / 2);
      continue;
    }
    const auto has = requester->second.held;
    const auto lead = (*lender)->second.held - std::min(has, (*lender)->second.held);
    const auto need = std::uint64_t{wants.request.workers} * workers_.slots_per_worker();
    if (lead > 1 || has == 0)
      ask(**lender, std::clamp<std::uint64_t>(lead / 2, 1, need), 0s, pass);
    else
      ask(**lender, need, ask_pause, pass);
    (*lender)->second.turn_ends = pass.now + turn_length;
    wants.ask_after = pass.now + (has == 0 ? turn_length : ask_pause);
    pass.wake_by(wants.ask_after);
  }
}

void slot_sharing::ask(named_client& lender, std::uint64_t slots, duration if_idle_for,
                       scheduling_pass& pass) {
  lender.second.asked_at = pass.now;
  pass.emit(slots_wanted{{lender.first, workers_.uid()},
                         workers_.function()->revision,
                         static_cast<std::uint32_t>(std::min<std::uint64_t>(slots, all_slots)),
                         if_idle_for});
}

} // namespace troupe::actors
