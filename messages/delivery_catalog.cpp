#include "messages/delivery_catalog.hpp"

#include "resources/brokers/brokers.hpp"

namespace troupe {

namespace {

const queue_spec& queue_of(const event_trigger& trigger) {
  return std::get<queue_spec>(trigger.spec.source);
}

auto in_namespace(const auto& by_key, const std::string& ns) {
  return std::pair{by_key.lower_bound({ns, ""}), by_key.lower_bound({ns + '\0', ""})};
}

} // namespace

delivery_catalog::delivery_catalog(std::size_t max_workers)
    : max_workers_{max_workers}, usual_{policy_in({}), {}} {}

invocation_policy delivery_catalog::policy_in(const function_spec& spec) const {
  auto policy = spec.invocation ? *spec.invocation : invocation_policy{};
  // The rest is left to the function's own callers, and to other functions.
  const auto workers =
      std::min(spec.scaling.max_workers, std::max<std::size_t>(max_workers_ / 2, 1));
  if (policy.concurrency == 0)
    policy.concurrency =
        std::clamp<std::size_t>(workers * spec.scaling.slots_per_worker * 3 / 4, 1,
                                spec.is_workflow() ? invocation_policy::default_runs
                                                   : invocation_policy::default_concurrency);
  return policy;
}

delivery_catalog::difference delivery_catalog::apply(const changes& batch) {
  difference result{batch.complete};
  if (batch.complete)
    *this = delivery_catalog{max_workers_};
  for (const auto& [key, history] : batch.releases)
    update(key, history.get(), result);
  for (const auto& [key, trigger] : batch.of<event_trigger>(kind::queue_trigger)) {
    const auto is_receiver = trigger && trigger->blocker() == nullptr &&
                             queue_of(*trigger).broker == brokers::built_in.name;
    result.has_changed |= triggers_.erase(key) > 0 || is_receiver;
    if (is_receiver)
      triggers_[key] = trigger;
  }
  return result;
}

void delivery_catalog::update(const object_key& function, const release* history,
                              difference& result) {
  const auto old = functions_.extract(function);
  const auto& before = old ? old.mapped() : usual_;
  auto entry = usual_;
  if (history != nullptr && history->declared) {
    const auto& declared = *history->declared;
    const auto& live = history->live ? history->live->spec.snapshot : declared.spec;
    entry.policy = policy_in(declared.blocker() == nullptr ? declared.spec : live);
    entry.turns = {live.keyed ? std::optional{*live.keyed} : std::nullopt, live.is_workflow()};
    if (declared.spec.state)
      entry.states.push_back(*declared.spec.state);
    if (live.state &&
        !(declared.spec.state && declared.spec.state->keyspace == live.state->keyspace))
      entry.states.push_back(*live.state);
    const auto note = declared.meta.annotations.find(retain_state_annotation);
    entry.retains_state = note != declared.meta.annotations.end() && is_enabled(note->second);
  } else if (!before.states.empty() && !before.retains_state) {
    result.abandoned_keyspaces.push_back({function.ns, before.states.front().keyspace});
  }
  result.has_changed |= entry != before;
  if (entry != usual_)
    functions_.emplace(function, std::move(entry));
}

const delivery_catalog::function_entry&
delivery_catalog::entry_of(const object_key& function) const {
  const auto found = functions_.find(function);
  return found == functions_.end() ? usual_ : found->second;
}

const invocation_policy& delivery_catalog::policy_of(const object_key& function) const {
  return entry_of(function).policy;
}

const delivery_catalog::turn_settings&
delivery_catalog::turns_of(const object_key& function) const {
  return entry_of(function).turns;
}

delivery_catalog::trigger_ptr delivery_catalog::find_trigger(const object_key& trigger) const {
  const auto found = triggers_.find(trigger);
  return found == triggers_.end() ? nullptr : found->second;
}

std::vector<delivery_catalog::trigger_ptr>
delivery_catalog::receivers_of(const object_key& topic) const {
  std::vector<trigger_ptr> receivers;
  for (auto [next, end] = in_namespace(triggers_, topic.ns); next != end; ++next)
    if (queue_of(*next->second).topic == topic.name)
      receivers.push_back(next->second);
  return receivers;
}

std::optional<state_spec> delivery_catalog::limits_of(const object_key& keyspace) const {
  std::optional<state_spec> least;
  for (auto [next, end] = in_namespace(functions_, keyspace.ns); next != end; ++next) {
    for (const auto& state : next->second.states) {
      if (state.keyspace != keyspace.name)
        continue;
      auto& limits = least ? *least : least.emplace(state);
      limits.max_value_bytes = std::min(limits.max_value_bytes, state.max_value_bytes);
      limits.max_keys = std::min(limits.max_keys, state.max_keys);
      if (limits.default_ttl == 0s ||
          (state.default_ttl > 0s && state.default_ttl < limits.default_ttl))
        limits.default_ttl = state.default_ttl;
    }
  }
  return least;
}

bool delivery_catalog::claims(const object_key& function, std::string_view keyspace) const {
  return std::ranges::count(entry_of(function).states, keyspace, &state_spec::keyspace) > 0;
}

std::optional<object_key> delivery_catalog::keyspace_held_by(const object_key& function) const {
  const auto& entry = entry_of(function);
  if (entry.states.empty() || entry.retains_state)
    return std::nullopt;
  const auto& keyspace = entry.states.front().keyspace;
  for (auto [next, end] = in_namespace(functions_, function.ns); next != end; ++next)
    if (next->first != function && claims(next->first, keyspace))
      return std::nullopt;
  return object_key{function.ns, keyspace};
}

} // namespace troupe
