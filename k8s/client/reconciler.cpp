#include "k8s/client/reconciler.hpp"

namespace troupe::k8s {

namespace {

/// Even an object that is called invalid may be accepted later, as when a webhook changes.
constexpr duration refusal_pause = 15s;

/// Keeps a fight with somebody who wants the object otherwise from becoming a busy loop.
constexpr duration repair_pause = 1s;

/// Labels and annotations are compared, since changing them does not raise the generation.
bool has_tags_of(const json::object& wanted, const json::value& object) {
  for (const auto* tags : {"labels", "annotations"})
    for (const auto& tag : members_at(wanted, {"metadata", tags}))
      if (value_at(object, {"metadata", tags, tag.key()}) != tag.value())
        return false;
  return true;
}

/// A Deployment that is accepted may still have its pods refused, by a quota or a policy.
std::optional<failure> status_failure_of(const json::value& object) {
  for (const auto& condition : items_at(object, {"status", "conditions"}))
    if (text_at(condition, {"type"}) == "ReplicaFailure" &&
        text_at(condition, {"status"}) == "True")
      return failure{errc::forbidden, text_at(condition, {"message"})};
  return std::nullopt;
}

} // namespace

reconciler::reconciler(const api_client& api, collection kept,
                       const std::vector<std::string>& namespaces, listener tell)
    : api_{api.until(stop_)}, kept_{std::move(kept)}, tell_{std::move(tell)} {
  threads_.emplace_back([this] { work(); });
  for (const auto& ns : namespaces)
    threads_.emplace_back([this, ns] {
      follow(api_, {kept_.root, kept_.plural, ns, kept_.selector},
             [&](const auto& events, bool is_complete) { observe(ns, events, is_complete); });
    });
}

reconciler::~reconciler() {
  const std::scoped_lock lock{mutex_};
  stop_->raise();
  changed_.notify_one();
}

void reconciler::want(const object_key& key, json::object manifest) {
  const std::scoped_lock lock{mutex_};
  entries_[key].wanted = std::move(manifest);
  mark(key);
}

void reconciler::drop(const object_key& key) {
  const std::scoped_lock lock{mutex_};
  entries_[key].wanted.reset();
  mark(key);
}

void reconciler::remove_unless(std::function<bool(const object_key&)> is_spared) {
  const std::scoped_lock lock{mutex_};
  is_spared_ = std::move(is_spared);
  for (const auto& [key, one] : entries_)
    if (!one.wanted)
      mark(key);
}

void reconciler::observe(const std::string& ns, const std::vector<object_event>& events,
                         bool is_complete) {
  const std::scoped_lock lock{mutex_};
  for (auto& [key, one] : entries_) {
    if (is_complete && (ns.empty() || key.ns == ns)) {
      one.uid.clear();
      mark(key);
    }
  }
  for (const auto& [happened, stored] : events) {
    const auto object = parse_json_parts(stored.json, {{"metadata", "uid"},
                                                       {"metadata", "generation"},
                                                       {"metadata", "labels"},
                                                       {"metadata", "annotations"},
                                                       {"status", "conditions"}});
    const auto exists = happened != object_event::type::deleted;
    auto& one = entries_[stored.key];
    one.uid = exists ? text_at(object, {"metadata", "uid"}) : "";
    if (!one.wanted)
      mark(stored.key);
    else if (!exists || !has_tags_of(*one.wanted, object) ||
             number_at(object, {"metadata", "generation"}) > one.applied_generation)
      mark(stored.key, one.applied_at + repair_pause);
    if (auto status_failure = exists ? status_failure_of(object) : std::nullopt;
        status_failure != one.status_failure) {
      one.status_failure = std::move(status_failure);
      report(stored.key, one);
    }
  }
}

void reconciler::mark(const object_key& key, time_point when) {
  auto& due = due_.try_emplace(key, never).first->second;
  due = std::min(due, std::max(when, steady_clock::now()));
  changed_.notify_one();
}

void reconciler::work() {
  for (std::unique_lock lock{mutex_}; !stop_->is_raised();) {
    const auto first = std::min_element(due_.begin(), due_.end(),
                                        [](auto& a, auto& b) { return a.second < b.second; });
    if (first == due_.end())
      changed_.wait(lock);
    else if (const auto when = first->second; when > steady_clock::now())
      changed_.wait_until(lock, when);
    else
      settle(due_.extract(first).key(), lock);
  }
}

/// Only this function removes entries, so `one` stays valid while the lock is released.
void reconciler::settle(const object_key& key, std::unique_lock<std::mutex>& lock) {
  auto& one = entries_[key];
  const auto is_wanted = one.wanted.has_value();
  if (!is_wanted && one.uid.empty()) {
    entries_.erase(key);
    return;
  }
  if (!is_wanted && (!is_spared_ || is_spared_(key)))
    return;
  const json::object removal{{"preconditions", {{"uid", one.uid}}}};
  auto request = is_wanted ? patch(patch_type::apply, kept_.path_of(key), *one.wanted)
                           : with_json("DELETE", kept_.path_of(key), json::serialize(removal));
  json::value result;
  std::optional<failure> problem;
  lock.unlock();
  try {
    result = parse_json(api_.fetch(std::move(request)));
  } catch (const std::exception& thrown) {
    problem = failure_of(thrown);
  }
  lock.lock();

  const auto code = problem ? std::optional{problem->code} : std::nullopt;
  const auto may_pass = code == errc::unavailable || code == errc::forbidden;
  if (may_pass || (problem && is_wanted))
    mark(key, steady_clock::now() + (may_pass ? one.pauses.next() : refusal_pause));
  one.failures = may_pass ? one.failures + 1 : 0;
  if (!may_pass)
    one.pauses.reset();
  if (is_wanted && (!may_pass || one.failures > tolerated_refusals)) {
    one.applied_generation = number_at(result, {"metadata", "generation"});
    one.applied_at = steady_clock::now();
    one.refusal = std::move(problem);
    report(key, one);
  }
}

void reconciler::report(const object_key& key, const entry& one) const {
  if (one.wanted)
    tell_(key, one.refusal ? one.refusal : one.status_failure);
}

} // namespace troupe::k8s
