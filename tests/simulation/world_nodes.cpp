// What Kubernetes and the network do to nodes.

#include "tests/simulation/world.hpp"

namespace troupe::simulation {

namespace {

constexpr duration election_interval = 500ms;
constexpr duration acting_time = 6s;
constexpr duration lease_time = 8s;
constexpr duration probe_time = 6s;

} // namespace

world::~world() {
  for (const auto& one : all_lives_)
    if (one->is_alive())
      one->end();
}

node_identity world::identity_of(const std::string& name, role which) {
  node_identity me{name, std::to_string(all_lives_.size()), {}, {}};
  me.roles.add(which);
  return me;
}

void world::start_nodes(std::size_t router_count, std::size_t pool_count) {
  // By chance, so that either side of a link may be the one that dials.
  for (std::size_t i = 0; i < router_count + pool_count; ++i)
    start(std::to_string(time.below(10)) + "-node-" + std::to_string(i),
          i < router_count ? role::router : role::pool);
  publish_members();
  hold_election();
}

void world::start(const std::string& name, role which) {
  const auto enlist = [&]<class Node>(std::vector<Node*>& kind, std::unique_ptr<Node> fresh) {
    std::erase_if(kind, [&](const Node* old) { return old->name() == name; });
    kind.push_back(fresh.get());
    living_[name] = fresh.get();
    all_lives_.push_back(std::move(fresh));
  };
  if (which == role::router)
    enlist(routers, std::make_unique<router_node>(*this, name));
  else
    enlist(pools, std::make_unique<pool_node>(*this, name));
  for (std::size_t function = 0; function < versions_.size(); ++function)
    if (versions_[function].size() > 1)
      living_[name]->see_function(function, versions_[function].size() - 1);
  members_[name] = {name, {name, 1}, identity_of(name, which).roles, true, true};
}

void world::set_status(const std::string& name, bool is_running, bool is_ready) {
  members_.at(name).is_running = is_running;
  members_.at(name).is_ready = is_ready;
  publish_members();
}

void world::publish_members() {
  const auto all = std::make_shared<std::vector<member>>();
  for (const auto& [name, one] : members_)
    all->push_back(one);
  for (const auto& [name, one] : living_)
    one->at(watchers_[one].members.arrival(time, 200ms),
            [all, seer = one] { seer->see_members(*all); });
}

node* world::reach(const node& from, const std::string& to) {
  const auto found = living_.find(to);
  const auto is_cut = time.now() < cut_until_[std::minmax(from.name(), to)];
  return found == living_.end() || found->second->is_paused() || is_cut ? nullptr : found->second;
}

void world::replace(node& old) {
  if (!old.is_alive())
    return;
  const auto name = old.name();
  note(name, [] { return "ends"; });
  const auto which = members_.at(name).roles.has(role::router) ? role::router : role::pool;
  if (which == role::router)
    abandon_calls(old);
  old.end();
  living_.erase(name);
  // The kubelet may start the next one before it has reported this one's end.
  const auto gap = 500ms + time.up_to(15s);
  if (time.one_in(2))
    time.after(gap / 4, [=, this] { set_status(name, false, false); });
  time.after(gap, [=, this] {
    start(name, which);
    publish_members();
  });
}

void world::pause(node& victim, duration length) {
  if (!victim.is_alive() || victim.is_paused())
    return;
  note(victim.name(), [&] { return "is paused for " + format_duration(length); });
  victim.pause(length);
  if (length > 4s)
    time.after(3s, [this, &victim] {
      for (const auto& [name, other] : living_)
        victim.disconnect(*other, 1s);
    });
  if (length <= probe_time)
    return;
  for (const auto is_ready : {false, true})
    time.after(is_ready ? length : probe_time, [this, &victim, is_ready] {
      watchers_[&victim].was_unready = true;
      if (victim.is_alive())
        set_status(victim.name(), true, is_ready);
    });
}

void world::partition(node& one, node& other, duration length) {
  note(one.name(), [&] { return "is cut off from " + other.name(); });
  auto& until = cut_until_[std::minmax(one.name(), other.name())];
  until = std::max(until, time.now() + length);
  one.disconnect(other, 4s);
}

void world::restart_pool_manager() {
  if (holder_ != nullptr && holder_->is_alive() && !holder_->is_paused() && current_term() != 0)
    holder_->take_office(term_);
}

term world::current_term() const {
  return time.now() < renewed_at_ + acting_time ? term_ : 0;
}

void world::hold_election() {
  time.after(election_interval, [this] { hold_election(); });
  // One that was paused goes on for a moment before it learns of its successor.
  for (auto* one : pools)
    if (one != holder_ && one->term_number() != 0 && one->is_alive() && !one->is_paused())
      one->step_down();
  const auto can_serve = [](const pool_node* one) {
    return one->is_alive() && !one->is_paused() && one->is_eligible();
  };
  if (holder_ != nullptr && can_serve(holder_) && holder_->term_number() != 0 &&
      current_term() != 0) {
    renewed_at_ = time.now();
    return;
  }
  if (holder_ != nullptr && holder_->term_number() != 0 && holder_->is_alive() &&
      !holder_->is_paused())
    holder_->step_down();
  const auto is_released = holder_ == nullptr || holder_->term_number() == 0;
  const auto winner = std::find_if(pools.begin(), pools.end(), can_serve);
  if ((!is_released && time.now() < renewed_at_ + lease_time) || winner == pools.end())
    return;
  holder_ = *winner;
  renewed_at_ = time.now();
  std::vector<member> fresh;
  fresh.reserve(members_.size());
  for (const auto& [name, one] : members_)
    fresh.push_back(one);
  holder_->see_members(fresh);
  holder_->take_office(++term_);
}

} // namespace troupe::simulation
