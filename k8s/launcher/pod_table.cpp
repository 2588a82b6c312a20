// Each pod's phases, from its start to its end. `pool_supply` decides how many pods there are.

#include "k8s/launcher/pod_table.hpp"

namespace troupe::k8s {

namespace {

using phase = pod_table::phase;

/// A container runs a moment before its program listens, so the first pauses are short.
constexpr duration first_check_pause = 25ms;
constexpr duration max_check_pause = 2s;
/// After this many failed checks a pool's trouble is reported.
constexpr unsigned suspicious_checks = 3;
/// No slot is leased until adoption is over, so a pod on a dead machine must not hold it up.
constexpr duration adoption_limit = 5s;
/// Time for the kubelet to report how a runtime that gave no answer has ended.
constexpr duration explanation_wait = 4s;

/// Some causes, such as a volume that cannot be mounted, show only in a pod's events.
constexpr duration slow_start = 1min;

void report_slow_start(pod_table::entry& one) {
  const auto& pod = one.pod.key;
  one.deadline = never;
  one.trouble = start_failed{
      {errc::load_failed, "a pod is not ready after " + format_duration(slow_start) +
                              "; see 'kubectl describe pod -n " + pod.ns + ' ' + pod.name + "'"},
      true};
}

/// Until its relabel, a pod's Deployment may delete it. That costs no call if the pod then drains
/// for longer than a call can last, and so callers need not wait for the API server.
bool can_outlast_deletion(const pod_table::entry& one) {
  const auto& limits = one.order.function->source->spec.limits;
  return !limits.streaming && one.pod.drain_time > limits.timeout;
}

bool is_being_adopted(const pod_table::entry& one) {
  return one.stage == phase::checking && one.pod.is_taken;
}

bool is_intact(const pod_table::entry& one) {
  return !one.pod.is_terminating && one.pod.container == one.container;
}

/// One pool's pods, counted by state.
struct pod_count {
  std::size_t ready = 0;
  std::size_t leaving = 0;
  std::vector<pod_table::entry*> standalone;
  std::optional<start_failed> trouble;

  void add(pod_table::entry& one) {
    if (one.is_generic() && one.pod.is_standalone && !one.pod.is_taken)
      standalone.push_back(&one);
    ready += one.stage == pod_table::phase::ready ? 1 : 0;
    leaving += one.holds && one.stage != pod_table::phase::stopping && !one.pod.is_taken ? 1 : 0;
    if (one.is_generic() && one.stage != pod_table::phase::ready &&
        (!trouble || trouble->is_worth_waiting))
      trouble = one.pod.trouble ? one.pod.trouble : one.trouble ? one.trouble : trouble;
  }
};

} // namespace

void pod_table::receive(const load_worker& order, time_point now) {
  auto* one = find(order.worker);
  if (one == nullptr || one->stage != phase::ready) {
    effects_.emplace_back(load_failed{order.claim, {errc::worker_lost, "the worker is gone"}});
    return;
  }
  one->stage = phase::loading;
  one->is_announced = one->is_unused = false;
  one->order = order;
  one->holds = {order.worker,
                {one->pod.address, one->pod.ports.runtime},
                order.function->meta().uid,
                order.function->revision};
  one->load_began = now;
  one->deadline = now + order.function->scaling().start_timeout;
  effects_.emplace_back(load_pod{one->pod, order.function});
}

void pod_table::receive(const abort_load& request) {
  for (auto& [worker, one] : entries_)
    if (one.stage == phase::loading && one.order.claim == request.claim)
      fail_load(one, {errc::interrupted, "no longer needed"});
}

void pod_table::receive(const stop_worker& request) {
  if (auto* one = find(request.worker); one != nullptr && one->stage != phase::loading)
    stop(*one, request.at_once);
}

void pod_table::observe(pod_view pod, bool may_adopt) {
  if (const auto* known = find(pod.key.name); known != nullptr && known->pod.uid != pod.uid) {
    if (known->pod.key.ns != pod.key.ns)
      return; // Our own names hold a hash of their environment's uid, so this is a copy.
    forget(pod.key);
  }
  if (const auto pool = pools_.find(pod.pool); pool != pools_.end())
    pool->second.pod_appeared(pod.key.name);
  auto& one = entries_[pod.key.name];
  one.pod = std::move(pod);
  review(one, may_adopt);
}

void pod_table::forget(const object_key& pod) {
  auto* one = find(pod.name);
  if (one == nullptr || one->pod.key != pod)
    return;
  one->pod.is_terminating = true;
  review(*one, false);
  effects_.emplace_back(pod_forgotten{pod.name});
  entries_.erase(pod.name);
}

void pod_table::keep_only(const std::string& ns, const std::set<std::string>& uids) {
  std::vector<object_key> missing;
  for (const auto& [worker, one] : entries_)
    if ((ns.empty() || one.pod.key.ns == ns) && !uids.contains(one.pod.uid))
      missing.push_back(one.pod.key);
  for (const auto& key : missing)
    forget(key);
}

void pod_table::checked(const pod_view& pod, const outcome<pod_state>& result, time_point now) {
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
  // An unusable pod may be stuck in a load that nobody waits for, so it gets no grace period.
  if (const auto state = std::get<pod_state>(result); state != pod_state::as_labelled) {
    one->is_unused = false;
    return stop(*one, state == pod_state::unusable);
  }
  one->deadline = never;
  one->is_announced = true;
  one->trouble.reset();
  one->holds = pod.loaded;
  one->stage = pod.loaded ? phase::loaded : phase::ready;
  one->is_unused = !pod.loaded;
  if (!pod.loaded)
    announce_ready(*one);
}

void pod_table::load_ended(const worker_id& worker, const outcome<duration>& result,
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

void pod_table::relabel_ended(const worker_id& worker, const std::optional<failure>& problem,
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

void pod_table::offer(entry& one, time_point now) {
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

std::vector<pod_table::effect> pod_table::settle(time_point now) {
  adoption_ends_ = is_adopting() ? std::min(adoption_ends_, now + adoption_limit) : never;
  for (auto& [worker, one] : entries_) {
    // If no sidecar at all answers, it may be we who are cut off, while routers use these pods.
    if (adoption_ends_ <= now && is_being_adopted(one) &&
        (has_heard_a_sidecar_ || !one.pod.is_ready))
      stop(one, false);
    if (one.pod.is_standalone && !one.pod.is_taken && one.is_generic() &&
        !pools_.contains(one.pod.pool))
      stop(one, true);
    if (one.stage == phase::starting && !one.trouble)
      one.deadline = std::min(one.deadline, now + slow_start);
    if (one.deadline > now)
      continue;
    if (one.stage == phase::starting)
      report_slow_start(one);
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

time_point pod_table::next_deadline(time_point now) const {
  auto earliest = adoption_ends_ > now ? adoption_ends_ : never;
  for (const auto& [pool, supply] : pools_)
    earliest = std::min(earliest, supply.next_deadline());
  for (const auto& [worker, one] : entries_)
    earliest = std::min(earliest, one.deadline);
  return earliest;
}

bool pod_table::is_adopting() const {
  return std::any_of(entries_.begin(), entries_.end(),
                     [](const auto& one) { return is_being_adopted(one.second); });
}

pod_table::entry* pod_table::find(const worker_id& worker) {
  const auto found = entries_.find(worker);
  return found == entries_.end() ? nullptr : &found->second;
}

void pod_table::review(entry& one, bool may_adopt) {
  const auto& pod = one.pod;
  if (one.stage == phase::loading) {
    if (pod.is_terminating)
      fail_load(one,
                {errc::worker_lost, "before it had loaded the code, the worker " + pod.ending});
    // No load call would tell of a server's end.
    else if ((one.silence || one.order.function->source->spec.is_server()) && !is_intact(one))
      fail_load(one, {pod.was_killed ? errc::worker_lost : errc::load_failed,
                      "while loading the code, the worker " + pod.ending});
    return;
  }
  if (one.stage == phase::loaded || one.stage == phase::stopping)
    return review_loaded(one);

  if (const auto pool = pools_.find(pod.pool); pod.is_standalone && !pod.is_taken &&
                                               pod.is_finished && !pod.is_terminating &&
                                               pool != pools_.end())
    pool->second.pod_failed({errc::load_failed, "one " + pod.ending});
  if (pod.is_taken)
    one.is_unused = false;
  else if (one.stage == phase::starting && !pod.is_ready && !pod.is_terminating)
    one.is_unused = true;
  const auto is_adoptable = pod.loaded && (may_adopt || one.stage == phase::checking);
  if (pod.is_terminating || pod.is_finished || (pod.is_taken && !is_adoptable)) {
    stop(one, !pod.loaded); // A predecessor may have leased it before a late relabel.
    return announce_gone(one);
  }
  if (one.stage == phase::ready && pod.container != one.container)
    effects_.emplace_back(
        tell_pool{pod.pool, worker_crashed{pod.key.name, "the runtime " + pod.ending}});
  const auto can_serve = pod.is_ready || is_adoptable;
  if (one.stage != phase::starting && !(can_serve && is_intact(one))) {
    announce_gone(one);
    one = {pod};
  }
  if (one.stage == phase::starting && can_serve)
    check(one);
}

void pod_table::review_loaded(entry& one) {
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

void pod_table::check(entry& one) {
  if (std::exchange(one.stage, phase::checking) == phase::starting)
    one.trouble.reset();
  one.container = one.pod.container;
  one.deadline = never;
  effects_.emplace_back(check_pod{one.pod});
}

void pod_table::fail_load(entry& one, failure why) {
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

void pod_table::stop(entry& one, bool at_once) {
  one.deadline = never;
  if (std::exchange(one.stage, phase::stopping) != phase::stopping)
    effects_.emplace_back(delete_pod{one.pod, at_once || one.is_unused, one.is_unused});
}

void pod_table::announce_ready(const entry& one) {
  const auto pool = pools_.find(one.pod.pool);
  const auto is_spare =
      one.pod.is_standalone && pool != pools_.end() && pool->second.has_deployment();
  effects_.emplace_back(tell_pool{one.pod.pool, worker_ready{one.pod.key.name, is_spare}});
}

void pod_table::announce_gone(entry& one) {
  if (!std::exchange(one.is_announced, false))
    return;
  if (one.holds)
    effects_.emplace_back(worker_gone{one.pod.key.name});
  else
    effects_.emplace_back(tell_pool{one.pod.pool, worker_gone{one.pod.key.name}});
}

void pod_table::provision(const object_key& pool, pool_plan plan, bool has_new_listener) {
  pools_[pool].provision(std::move(plan));
  for (const auto& [worker, one] : entries_)
    if (has_new_listener && one.stage == phase::ready && one.pod.pool == pool)
      announce_ready(one);
}

void pod_table::deployment_reported(const object_key& pool, const std::optional<failure>& refusal) {
  if (const auto found = pools_.find(pool); found != pools_.end())
    found->second.deployment_reported(refusal);
}

void pod_table::creation_failed(const create_pod& order, const failure& why, time_point now) {
  if (const auto found = pools_.find(order.pool); found != pools_.end())
    found->second.creation_failed(order.name, why, now);
}

void pod_table::settle_pools(time_point now) {
  std::map<object_key, pod_count> counts;
  for (auto& [worker, one] : entries_)
    counts[one.pod.pool].add(one);
  for (auto& [pool, supply] : pools_) {
    auto& [ready, leaving, standalone, trouble] = counts[pool];
    for (auto& name : supply.order_missing(standalone.size(), pods_ordered_, now))
      effects_.emplace_back(create_pod{pool, std::move(name)});
    // A function's own pool stops its ready pods itself.
    if (!supply.has_deployment())
      std::erase_if(standalone, [](const entry* one) { return one->stage == phase::ready; });
    for (auto count = supply.surplus(standalone.size(), now); count > 0;
         --count, standalone.pop_back()) {
      stop(*standalone.back(), true);
      announce_gone(*standalone.back());
    }
    if (const auto replicas = supply.rescale(leaving > 0))
      effects_.emplace_back(scale_pool{pool, *replicas});
    if (const auto news = supply.news(ready > 0, trouble))
      effects_.emplace_back(tell_pool{pool, *news});
  }
}

} // namespace troupe::k8s
