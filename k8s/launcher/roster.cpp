#include "k8s/launcher/roster.hpp"

namespace troupe::k8s {

namespace {

using phase = roster::phase;

/// A container runs a moment before its program listens, so the first pauses are short.
constexpr duration first_check_pause = 25ms;
constexpr duration max_check_pause = 2s;
/// After this many failed checks a pool's trouble is reported.
constexpr unsigned suspicious_checks = 3;
/// No slot is leased until adoption is over, so a pod on a dead machine must not hold it up.
constexpr duration adoption_limit = 5s;
/// For the kubelet to say how a runtime that fell silent has ended.
constexpr duration explanation_wait = 4s;

/// A pool lowers its size just before it sends the load that made it do so.
constexpr duration shrink_delay = 10ms;

/// Some causes, such as a volume that cannot be mounted, show only in a pod's events.
constexpr duration slow_start = 1min;

/// For a pod that we made to appear in the watch, and before another try if it was refused.
constexpr duration creation_limit = 45s;
constexpr duration creation_pause = 1s;

void suspect(roster::entry& one) {
  const auto& pod = one.pod.key;
  one.deadline = never;
  one.trouble = start_failed{
      {errc::load_failed, "a pod is not ready after " + format_duration(slow_start) +
                              "; see 'kubectl describe pod -n " + pod.ns + ' ' + pod.name + "'"},
      true};
}

/// Until its relabel, a pod's Deployment may delete it. That costs no call if the pod then drains
/// for longer than any can last, and so callers need not wait for the API server.
bool can_outlast_deletion(const roster::entry& one) {
  const auto& limits = one.order.function->source->spec.limits;
  return !limits.streaming && one.pod.drain_time > limits.timeout;
}

bool is_being_adopted(const roster::entry& one) {
  return one.stage == phase::checking && one.pod.is_taken;
}

bool is_intact(const roster::entry& one) {
  return !one.pod.is_terminating && one.pod.container == one.container;
}

} // namespace

void roster::provision(const object_key& pool, std::size_t size, bool has_new_listener,
                       time_point now, const std::string& pod_stem) {
  auto& state = pools_[pool];
  state.pod_stem = pod_stem;
  if (!pod_stem.empty() && size == 0)
    state.refusal.reset();
  state.size = size;
  state.shrink_at = now + shrink_delay;
  // The environment's other fields may have changed, and new claims have yet to hear of trouble.
  state.is_applied = false;
  state.told_trouble.reset();
  for (const auto& [worker, one] : entries_)
    if (has_new_listener && one.stage == phase::ready && one.pod.pool == pool)
      effects_.emplace_back(tell_pool{pool, worker_ready{worker}});
}

void roster::receive(const load_worker& order, time_point now) {
  auto* one = find(order.worker);
  if (one == nullptr || one->stage != phase::ready) {
    effects_.emplace_back(load_failed{order.claim, {errc::worker_lost, "the worker is gone"}});
    return;
  }
  one->stage = phase::loading;
  one->is_announced = false;
  one->order = order;
  one->holds = {order.worker,
                {one->pod.address, one->pod.ports.runtime},
                order.function->meta().uid,
                order.function->revision};
  one->load_began = now;
  one->deadline = now + order.function->scaling().start_timeout;
  effects_.emplace_back(load_pod{one->pod, order.function});
}

void roster::receive(const abort_load& request) {
  for (auto& [worker, one] : entries_)
    if (one.stage == phase::loading && one.order.claim == request.claim)
      fail_load(one, {errc::interrupted, "no longer needed"});
}

void roster::receive(const stop_worker& request) {
  if (auto* one = find(request.worker); one != nullptr && one->stage != phase::loading)
    stop(*one, request.at_once);
}

void roster::observe(pod_view pod, bool may_adopt) {
  if (const auto* known = find(pod.key.name); known != nullptr && known->pod.uid != pod.uid) {
    if (known->pod.key.ns != pod.key.ns)
      return; // Our own names hold a hash of their environment's uid, so this is a copy.
    forget(pod.key);
  }
  if (const auto pool = pools_.find(pod.pool);
      pool != pools_.end() && pool->second.ordered.erase(pod.key.name) > 0)
    pool->second.refusal.reset();
  auto& one = entries_[pod.key.name];
  one.pod = std::move(pod);
  review(one, may_adopt);
}

void roster::forget(const object_key& pod) {
  auto* one = find(pod.name);
  if (one == nullptr || one->pod.key != pod)
    return;
  one->pod.is_terminating = true;
  review(*one, false);
  effects_.emplace_back(pod_forgotten{pod.name});
  entries_.erase(pod.name);
}

void roster::keep_only(const std::string& ns, const std::set<std::string>& uids) {
  std::vector<object_key> missing;
  for (const auto& [worker, one] : entries_)
    if ((ns.empty() || one.pod.key.ns == ns) && !uids.contains(one.pod.uid))
      missing.push_back(one.pod.key);
  for (const auto& key : missing)
    forget(key);
}

void roster::deployment_reported(const object_key& pool, const std::optional<failure>& refusal) {
  if (const auto found = pools_.find(pool); found != pools_.end())
    found->second.refusal = refusal;
}

void roster::checked(const pod_view& pod, const std::variant<failure, pod_state>& result,
                     time_point now) {
  auto* one = find(pod.key.name);
  if (one == nullptr || one->stage != phase::checking || one->container != pod.container)
    return;
  if (const auto* why = std::get_if<failure>(&result)) {
    if (++one->failed_checks >= suspicious_checks)
      one->trouble = start_failed{*why, true};
    if (one->failed_checks == suspicious_checks && pod.loaded)
      effects_.emplace_back(write_note{pod.loaded->function_uid, pod.key.name, why->message});
    one->deadline = now + std::min(max_check_pause,
                                   first_check_pause * (1 << std::min(one->failed_checks, 10U)));
    return;
  }
  has_heard_a_sidecar_ = true;
  // One that is unusable may be stuck in a load that nobody waits for.
  if (const auto state = std::get<pod_state>(result); state != pod_state::as_labelled)
    return stop(*one, state == pod_state::unusable);
  one->deadline = never;
  one->is_announced = true;
  one->trouble.reset();
  one->holds = pod.loaded;
  one->stage = pod.loaded ? phase::loaded : phase::ready;
  if (!pod.loaded)
    effects_.emplace_back(tell_pool{pod.pool, worker_ready{pod.key.name}});
}

void roster::load_ended(const worker_id& worker, const std::variant<failure, duration>& result,
                        time_point now) {
  auto* one = find(worker);
  if (one == nullptr || one->stage != phase::loading)
    return;
  const auto* problem = std::get_if<failure>(&result);
  if (problem != nullptr && problem->code == errc::unavailable) {
    one->silence = *problem;
    one->deadline = now + explanation_wait;
    return review(*one, false);
  }
  if (problem != nullptr)
    return fail_load(*one, *problem);
  one->fetch_took = std::get<duration>(result);
  one->has_code = true;
  offer(*one, now);
}

void roster::creation_failed(const create_pod& order, const failure& why, time_point now) {
  if (const auto pool = pools_.find(order.pool);
      pool != pools_.end() && pool->second.ordered.contains(order.name)) {
    pool->second.ordered[order.name] = now + creation_pause;
    pool->second.refusal = why;
  }
}

void roster::relabel_ended(const worker_id& worker, const std::optional<failure>& problem,
                           time_point now) {
  auto* one = find(worker);
  if (one == nullptr)
    return;
  one->is_relabelled = !problem;
  if (one->stage == phase::loading) {
    problem ? fail_load(*one, *problem) : offer(*one, now);
  } else if (one->stage == phase::loaded && problem) {
    effects_.emplace_back(write_note{one->holds->function_uid, worker, problem->message});
    stop(*one, false);
    announce_gone(*one);
  }
}

void roster::offer(entry& one, time_point now) {
  if (!one.has_code || (!one.is_relabelled && !can_outlast_deletion(one)))
    return;
  // The container that took the code may be a successor of the one that we checked.
  if (!is_intact(one))
    return fail_load(one, {errc::worker_lost, "around its load, the worker " + one.pod.ending});
  one.stage = phase::loaded;
  one.deadline = never;
  one.is_announced = true;
  effects_.emplace_back(
      worker_loaded{one.order.claim, one.holds.value(), now - one.load_began, one.fetch_took});
  one.order = {};
}

std::vector<roster::effect> roster::settle(time_point now) {
  adoption_ends_ = is_adopting() ? std::min(adoption_ends_, now + adoption_limit) : never;
  for (auto& [worker, one] : entries_) {
    // If no sidecar at all answers, it may be we who are cut off, while routers use these pods.
    if (adoption_ends_ <= now && is_being_adopted(one) &&
        (has_heard_a_sidecar_ || !one.pod.is_ready))
      stop(one, false);
    if (one.pod.is_functions_own && !one.pod.is_taken && one.stage <= phase::ready &&
        !pools_.contains(one.pod.pool))
      stop(one, true);
    if (one.stage == phase::starting && !one.trouble)
      one.deadline = std::min(one.deadline, now + slow_start);
    if (one.deadline > now)
      continue;
    if (one.stage == phase::starting)
      suspect(one);
    else if (one.stage == phase::checking)
      check(one);
    else
      fail_load(one,
                one.silence.value_or(failure{
                    errc::load_failed, "loading took longer than the SpecializationTimeout of " +
                                           format_duration(one.deadline - one.load_began)}));
  }
  settle_pools(now);
  return std::exchange(effects_, {});
}

time_point roster::next_deadline(time_point now) const {
  auto earliest = adoption_ends_ > now ? adoption_ends_ : never;
  for (const auto& [pool, state] : pools_) {
    if (!state.is_applied && state.shrink_at > now)
      earliest = std::min(earliest, state.shrink_at);
    for (const auto& [name, until] : state.ordered)
      earliest = std::min(earliest, until);
  }
  for (const auto& [worker, one] : entries_)
    earliest = std::min(earliest, one.deadline);
  return earliest;
}

bool roster::is_adopting() const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [](const auto& one) { return is_being_adopted(one.second); });
}

roster::entry* roster::find(const worker_id& worker) {
  const auto found = entries_.find(worker);
  return found == entries_.end() ? nullptr : &found->second;
}

void roster::review(entry& one, bool may_adopt) {
  const auto& pod = one.pod;
  if (one.stage == phase::loading) {
    if (pod.is_terminating)
      fail_load(one,
                {errc::worker_lost, "before it had loaded the code, the worker " + pod.ending});
    else if (one.silence && !is_intact(one))
      fail_load(one, {errc::load_failed, "while loading the code, the worker " + pod.ending});
    return;
  }
  if (one.stage >= phase::loaded)
    return review_loaded(one);

  if (const auto pool = pools_.find(pod.pool);
      pod.is_functions_own && pod.is_finished && !pod.is_terminating && pool != pools_.end())
    pool->second.refusal = failure{errc::load_failed, "one " + pod.ending};
  const auto is_adoptable = pod.loaded && (may_adopt || one.stage == phase::checking);
  if (pod.is_terminating || pod.is_finished || (pod.is_taken && !is_adoptable)) {
    stop(one, !pod.loaded); // A predecessor's last relabel may come late, and after its lease.
    return announce_gone(one);
  }
  const auto can_serve = pod.is_ready || is_adoptable;
  if (one.stage != phase::starting && !(can_serve && is_intact(one))) {
    announce_gone(one);
    one = {pod};
  }
  if (one.stage == phase::starting && can_serve)
    check(one);
}

void roster::review_loaded(entry& one) {
  if (is_intact(one))
    return;
  // A router may notice a death, and have the pod stopped, before the kubelet tells us its cause.
  if (one.holds && (one.stage == phase::loaded || one.pod.was_out_of_memory) &&
      !std::exchange(one.is_explained, true))
    effects_.emplace_back(
        write_note{one.holds->function_uid, one.holds->id, "the worker " + one.pod.ending});
  if (one.stage == phase::loaded)
    stop(one, !one.pod.is_terminating);
  announce_gone(one);
}

void roster::check(entry& one) {
  if (std::exchange(one.stage, phase::checking) == phase::starting)
    one.trouble.reset();
  one.container = one.pod.container;
  one.deadline = never;
  effects_.emplace_back(check_pod{one.pod});
}

void roster::fail_load(entry& one, failure why) {
  if (why.code != errc::interrupted && why.code != errc::worker_lost) {
    why.code = errc::load_failed;
    one.is_explained = true;
    effects_.emplace_back(
        write_note{one.holds->function_uid, one.holds->id, "cannot load: " + why.message});
  }
  effects_.emplace_back(load_failed{std::exchange(one.order, {}).claim, std::move(why),
                                    one.pod.key.name, one.load_began});
  stop(one, true);
}

void roster::stop(entry& one, bool at_once) {
  one.deadline = never;
  if (std::exchange(one.stage, phase::stopping) != phase::stopping)
    effects_.emplace_back(delete_pod{one.pod, at_once});
}

void roster::announce_gone(entry& one) {
  if (!std::exchange(one.is_announced, false))
    return;
  if (one.holds)
    effects_.emplace_back(worker_gone{one.pod.key.name});
  else
    effects_.emplace_back(tell_pool{one.pod.pool, worker_gone{one.pod.key.name}});
}

void roster::supply_own_pods(const object_key& pool, pool_state& state, std::size_t ready,
                             std::vector<entry*> starting, time_point now) {
  std::erase_if(state.ordered, [&](const auto& one) { return one.second <= now; });
  while (ready + starting.size() + state.ordered.size() < state.size) {
    auto name = state.pod_stem + std::to_string(++pods_ordered_);
    state.ordered[name] = now + creation_limit;
    effects_.emplace_back(create_pod{pool, std::move(name)});
  }
  // Ready ones are their pool's to stop. Of the others, the last names are the newest.
  for (; starting.size() > state.size; starting.pop_back())
    stop(*starting.back(), true);
}

void roster::settle_pools(time_point now) {
  struct tally {
    std::size_t ready = 0;
    std::size_t leaving = 0;
    std::vector<entry*> starting;
    std::optional<start_failed> trouble;
  };
  std::map<object_key, tally> tallies;
  for (auto& [worker, one] : entries_) {
    auto& sum = tallies[one.pod.pool];
    if (one.stage < phase::ready && !one.pod.is_taken)
      sum.starting.push_back(&one);
    sum.ready += one.stage == phase::ready ? 1 : 0;
    sum.leaving += one.holds && one.stage != phase::stopping && !one.pod.is_taken ? 1 : 0;
    if (one.stage < phase::ready && (!sum.trouble || sum.trouble->is_worth_waiting))
      sum.trouble = one.pod.trouble ? one.pod.trouble : one.trouble ? one.trouble : sum.trouble;
  }
  for (auto& [pool, state] : pools_) {
    auto& sum = tallies[pool];
    if (state.refusal)
      sum.trouble =
          start_failed{{errc::load_failed, "its pods are refused: " + state.refusal->message},
                       state.refusal->code == errc::unavailable};
    if (!state.pod_stem.empty()) {
      supply_own_pods(pool, state, sum.ready, sum.starting, now);
      // A Deployment that shrank now might delete the very pod that is being relabelled.
    } else if (!state.is_applied &&
               (state.size >= state.replicas || (sum.leaving == 0 && state.shrink_at <= now))) {
      state.is_applied = true;
      state.replicas = state.size;
      effects_.emplace_back(scale_pool{pool, state.size});
    }
    if (sum.ready > 0 || !sum.trouble)
      state.told_trouble.reset();
    else if (std::exchange(state.told_trouble, sum.trouble->why) != sum.trouble->why)
      effects_.emplace_back(tell_pool{pool, *sum.trouble});
  }
}

} // namespace troupe::k8s
