#include "actors/peers/mesh.hpp"

#include <algorithm>
#include <utility>

namespace troupe::actors {

namespace {

constexpr duration dial_pause = 250ms;
constexpr duration hello_limit = 5s;

/// An unready router counts as vanished after this much silence. One whose machine died stays
/// "running" for minutes, while one that drains or starts has a link soon.
constexpr duration unready_silence = 10s;

/// A router that is unready this long counts as dead: a pool manager has replaced its workers by
/// then. Its pod may stay listed for days, and later pool managers must not do so again.
constexpr duration unready_dead_after = 2min;

/// A node that stays ready after its goodbye has restarted too quickly for the list to show it, and
/// may get leases from a pool manager that we cannot hear.
constexpr duration goodbye_memory = 1s;

/// How long a node stays eligible with no link to a router, which may merely be restarting.
constexpr duration isolation_limit = 3s;

std::string describe(const node_identity& node) {
  return node.release + " speaks link protocols " + std::to_string(node.speaks.oldest) + " to " +
         std::to_string(node.speaks.newest);
}

} // namespace

mesh::mesh(node_identity me, std::uint64_t last_link)
    : me_{std::move(me)}, last_link_{last_link + 1} {
  peers_[me_.name] = {.identity = me_, .link = last_link_};
  links_[last_link_] = me_.name;
}

void mesh::set_members(const std::vector<member>& members, time_point now) {
  std::set<std::string> were_ready;
  for (auto& [name, other] : peers_)
    if (const auto before = std::exchange(other.listed, {}); before && before->is_ready)
      were_ready.insert(name);
  for (const auto& one : members) {
    const peer fresh{.identity = {one.name, {}, {}, one.roles, {}}, .silent_since = now};
    auto& other = peers_.try_emplace(one.name, fresh).first->second;
    other.listed = one;
    // A node that is ready again gets calls, and so may come to hold leases without our knowing.
    if (one.is_ready && !were_ready.contains(one.name))
      other.disposition.reset();
  }
  auto& own = peers_.at(me_.name);
  const std::string error_text =
      own.listed ? "" : "no pod of the installation has this node's name";
  if (std::exchange(own.trouble, error_text) != error_text && !own.listed)
    effects_.emplace_back(trouble_began{"the other nodes", error_text});
}

void mesh::dialed(const std::string& name, const std::optional<failure>& problem, time_point now) {
  const auto found = peers_.find(name);
  if (found == peers_.end() || is_leaving_)
    return;
  auto& other = found->second;
  other.dial_at = now + (problem ? dial_pause : hello_limit);
  if (problem)
    return report_error(other, problem->message);
  other.proposed = ++last_link_;
  effects_.emplace_back(hello{me_, name, other.proposed, false});
}

bool mesh::receive(const hello& greeting, time_point now) {
  const auto& name = greeting.from.name;
  // The dialer may have had the address of a pod that is gone.
  if (greeting.to != me_.name || name == me_.name || is_leaving_)
    return false;
  auto& other = peers_.try_emplace(name, peer{greeting.from}).first->second;
  if (greeting.is_answer && greeting.link != other.proposed) {
    // An earlier hello of ours arrived late, and the peer has dropped our link for it.
    if (other.link != 0)
      lose(name, "the two sides disagreed on their link", now);
    return false;
  }
  other.proposed = 0;
  close(other, now);
  // Not `died`: the name lives on, and its new process may hold leases of an earlier pool manager.
  const auto is_understood = me_.speaks.overlaps(greeting.from.speaks);
  if (!other.identity.incarnation.empty() &&
      other.identity.incarnation != greeting.from.incarnation)
    declare_gone(other, router_exit::vanished,
                 is_understood && greeting.from.roles.calls_functions());
  other.identity = greeting.from;
  if (!greeting.is_answer)
    effects_.emplace_back(hello{me_, name, greeting.link, true});

  if (!is_understood) {
    report_error(other, "its release " + describe(greeting.from) + ", but our " + describe(me_) +
                            "; upgrade by one release at a time");
    return true;
  }
  other.link = greeting.link;
  links_[other.link] = name;
  other.disposition.reset();
  other.trouble.clear();
  effects_.emplace_back(link_opened{name});
  return true;
}

void mesh::receive(const std::string& from, const held_roles& holds) {
  peers_.at(from).holds = holds;
  highest_term_ = std::max(highest_term_, holds.pool);
}

void mesh::receive(const std::string& from, const goodbye& farewell, time_point now) {
  auto& other = peers_.at(from);
  if (from != me_.name)
    close(other, now);
  other.trouble = "it has stopped";
  declare_gone(other, farewell.is_drained ? router_exit::drained : router_exit::died);
}

void mesh::lose(const std::string& name, const std::string& why, time_point now) {
  const auto found = peers_.find(name);
  if (found == peers_.end() || (found->second.link == 0 && found->second.proposed == 0))
    return;
  close(found->second, now);
  found->second.proposed = 0;
  found->second.dial_at = now + dial_pause;
  if (!is_leaving_)
    report_error(found->second, why);
}

void mesh::close(peer& other, time_point now) {
  if (other.link == 0)
    return;
  links_.erase(std::exchange(other.link, 0));
  other.holds = {};
  other.silent_since = now;
  effects_.emplace_back(link_closed{other.identity.name});
  if (other.identity.roles.calls_functions())
    effects_.emplace_back(router_lost{other.identity.name});
}

void mesh::report_error(peer& other, std::string why) {
  // A node that is starting or stopping is expected not to answer.
  const auto is_expected = other.disposition || !other.listed || !other.listed->is_ready;
  if (why != other.trouble && !is_expected)
    effects_.emplace_back(trouble_began{other.identity.name, why});
  other.trouble = std::move(why);
}

void mesh::declare_gone(peer& other, router_exit disposition, bool has_successor) {
  if (!other.disposition && other.identity.roles.calls_functions())
    effects_.emplace_back(router_gone{other.identity.name, disposition, has_successor});
  // Only `vanished`, a guess, is overwritten: a drained router is soon listed as not running, too.
  if (!other.disposition || other.disposition == router_exit::vanished)
    other.disposition = disposition;
}

std::vector<mesh::effect> mesh::settle(time_point now) {
  for (auto& [name, other] : peers_)
    if (other.link == 0)
      review(other, now);
  std::erase_if(peers_, [](const auto& one) { return one.second.link == 0 && !one.second.listed; });
  choose_leader();
  review_eligibility(now);
  return std::exchange(effects_, {});
}

void mesh::review(peer& other, time_point now) {
  if (!other.listed || !other.listed->is_running)
    return declare_gone(other, router_exit::died);
  if (const auto since = other.listed->unready_since; !other.listed->is_ready) {
    const auto vanishes_at = other.silent_since + unready_silence;
    const auto dies_at = since == never ? never : std::max(vanishes_at, since + unready_dead_after);
    if (now >= vanishes_at)
      declare_gone(other, now >= dies_at ? router_exit::died : router_exit::vanished);
    if (now < dies_at)
      effects_.emplace_back(wake_at{now < vanishes_at ? vanishes_at : dies_at});
  } else if (other.disposition && other.disposition != router_exit::vanished) {
    if (now >= other.silent_since + goodbye_memory)
      other.disposition.reset();
    else
      effects_.emplace_back(wake_at{other.silent_since + goodbye_memory});
  }

  // Of two nodes only one dials, so that they agree on one link.
  if (is_leaving_ || other.identity.name < me_.name || other.listed->link.address.empty())
    return;
  if (other.dial_at <= now) {
    other.dial_at = never;
    effects_.emplace_back(dial{other.identity.name, other.listed->link});
  }
  effects_.emplace_back(wake_at{other.dial_at});
}

void mesh::choose_leader() {
  leader_session chosen;
  for (const auto& [name, other] : peers_)
    if (other.holds.pool != 0 && other.holds.pool == highest_term_)
      chosen = {name, other.link, other.holds.pool, other.holds.pool_starts};
  if (std::exchange(leader_, chosen) != chosen)
    effects_.emplace_back(leader_changed{});
}

void mesh::review_eligibility(time_point now) {
  const auto any = [this](role which, auto test) {
    return std::any_of(peers_.begin(), peers_.end(), [&](const auto& one) {
      return one.second.identity.roles.has(which) && test(one.second);
    });
  };
  const auto is_other_and_ready = [this](const peer& one) {
    return one.listed && one.listed->is_ready && one.identity.name != me_.name;
  };
  const auto is_isolated = !any(role::router, [](const peer& one) { return one.link != 0; }) &&
                           any(role::router, is_other_and_ready) &&
                           any(role::pool, is_other_and_ready);
  ineligible_at_ = is_isolated ? std::min(ineligible_at_, now + isolation_limit) : never;
  // Nobody would dial a node that is not listed.
  const auto is_eligible =
      peers_.at(me_.name).listed && (!is_isolated || (is_eligible_ && now < ineligible_at_));
  if (is_eligible)
    effects_.emplace_back(wake_at{ineligible_at_});
  if (std::exchange(is_eligible_, is_eligible) != is_eligible)
    effects_.emplace_back(eligibility_changed{});
}

const mesh::peer* mesh::on_link(std::uint64_t link) const {
  const auto found = links_.find(link);
  return found == links_.end() ? nullptr : &peers_.at(found->second);
}

routers_expected mesh::living_routers() const {
  routers_expected living;
  for (const auto& [name, other] : peers_) {
    if (!other.identity.roles.calls_functions())
      continue;
    if (!other.disposition)
      living.names.insert(name);
    living.have_any_vanished |= other.disposition == router_exit::vanished;
  }
  return living;
}

} // namespace troupe::actors
