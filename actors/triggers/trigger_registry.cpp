#include "actors/triggers/trigger_registry.hpp"

#include "actors/triggers/source_kinds.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/schedule.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

/// A creation time has only whole seconds, so for a trigger this new the present time is closer.
constexpr auto just_created = 2s;

} // namespace

condition readiness(const trigger_registry::entry& trigger, const trigger_health& health) {
  using enum condition::truth;
  const auto& [uid, source, position_trouble, delivery] = health;
  const auto& [plan, blocked, slots] = trigger;
  const auto& spec = plan.trigger->spec;
  if (blocked)
    return {"Ready", no, blocked->reason, blocked->message};
  if (slots == 0)
    return {"Ready", no, "FunctionNotFound", "there is no function '" + spec.function + "'"};
  if (!position_trouble.empty())
    return {"Ready", no, "PositionUnavailable", position_trouble};
  const auto* timer = std::get_if<timer_spec>(&spec.source);
  if (timer == nullptr && std::holds_alternative<connecting>(source))
    return {"Ready", unknown, "Connecting", "it is connecting"};
  if (const auto* why = std::get_if<failure>(&source))
    return {"Ready", no, source_of(plan).unreachable, why->message};
  if (!delivery.reason.empty())
    return {"Ready", no, delivery.reason, delivery.message};
  if (timer != nullptr)
    return {"Ready", yes, "CronRegistered", "scheduled in the zone " + timer->ticks->zone_name()};
  return {"Ready", yes, "Subscribed", ""};
}

std::set<std::string> trigger_registry::apply(const changes& batch, wall_time now) {
  for (const auto& [key, function] : batch.functions) {
    if (function)
      function_slots_[key] = std::max<std::size_t>(
          function->scaling().max_workers * function->scaling().slots_per_worker, 1);
    else
      function_slots_.erase(key);
  }
  for (const auto& [key, split] : batch.splits) {
    if (split_qualified(key.name).second.empty()) // A canary leaves the function as it is.
      continue;
    if (split)
      function_slots_[key] = function_slots_[{key.ns, split->front().name}];
    else
      function_slots_.erase(key);
  }
  for (const auto& [key, secret] : batch.of<file_set>(kind::secret)) {
    if (secret)
      secrets_[key] = secret;
    else
      secrets_.erase(key);
  }
  std::set<std::string> touched;
  for (const auto& source : source_kinds)
    for (const auto& update : batch.of<event_trigger>(source.what))
      set(source.what, update, now, touched);
  if (!batch.releases.empty() || !batch.functions.empty() || batch.count(kind::secret) > 0)
    for (auto& [uid, one] : entries_)
      if (resolve(one))
        touched.insert(uid);
  return touched;
}

json::object trigger_registry::obstacles() const {
  json::object all;
  for (const auto& [uid, one] : entries_)
    if (one.blocked)
      all[title_of(one.plan)] = valid_utf8(one.blocked->message);
  return all;
}

void trigger_registry::set(kind what, const change<event_trigger>& news, wall_time now,
                           std::set<std::string>& touched) {
  const auto& [key, trigger] = news;
  if (const auto old = uids_.extract({what, key});
      old && (!trigger || trigger->meta.uid != old.mapped())) {
    entries_.erase(old.mapped());
    touched.insert(old.mapped());
  }
  if (!trigger)
    return;
  const auto& uid = uids_[{what, key}] = trigger->meta.uid;
  const auto created = parse_timestamp(trigger->meta.created).value_or(now);
  auto& one =
      entries_
          .try_emplace(uid, entry{{what, trigger, now < created + just_created ? now : created}})
          .first->second;
  one.plan.trigger = trigger;
  resolve(one);
  touched.insert(uid);
}

bool trigger_registry::resolve(entry& one) const {
  const auto& trigger = *one.plan.trigger;
  const auto function = function_slots_.find({trigger.meta.key.ns, trigger.spec.function});
  entry fresh{{one.plan.what, one.plan.trigger, one.plan.created},
              {},
              function == function_slots_.end() ? 0 : function->second};
  if (const auto* blocker = trigger.blocker())
    fresh.blocked = {blocker->field == "spec.cron" ? "InvalidCron" : reason_for(*blocker),
                     blocker->text()};
  else if (one.plan.what == kind::queue_trigger)
    fresh.blocked = gather_settings(trigger, fresh.plan.settings);
  else if (const auto note = trigger.meta.annotations.find(drop_failed_annotation);
           note != trigger.meta.annotations.end())
    fresh.plan.settings["dropfailed"] = note->second;
  const auto error_text = [](const entry& of) { return of.blocked ? of.blocked->message : ""; };
  const auto is_same = fresh.slots == one.slots && fresh.plan.settings == one.plan.settings &&
                       error_text(fresh) == error_text(one);
  one = std::move(fresh);
  return !is_same;
}

std::optional<obstacle> trigger_registry::gather_settings(const event_trigger& trigger,
                                                          string_map& settings) const {
  const auto& spec = std::get<queue_spec>(trigger.spec.source);
  const auto& broker = *find_broker(spec.broker);
  settings = spec.settings;
  if (!spec.secret.empty()) {
    const auto secret = secrets_.find({trigger.meta.key.ns, spec.secret});
    if (secret == secrets_.end())
      return obstacle{"SecretNotFound", "there is no secret '" + spec.secret + "'"};
    if (auto error_text = add_settings(broker, secret->second->spec.files, settings);
        !error_text.empty())
      return obstacle{"InvalidSpec", "in the secret '" + spec.secret + "', " + error_text};
  }
  if (&broker == &brokers::built_in || settings.contains(canonical_setting(broker.server_setting)))
    return std::nullopt;
  if (own_broker_.type != spec.broker || own_broker_.settings.empty())
    return obstacle{"BrokerUnavailable",
                    "it names no server, and the node has no such broker: set " +
                        std::string{broker.server_setting} +
                        " in its metadata, or give the node --queue-type and --queue-url"};
  // The trigger's TLS settings go, or it could send the node's credentials to an unverified server.
  for (const auto* key : {"tls", "ca", "unsafessl"})
    settings.erase(key);
  for (const auto& [key, value] : own_broker_.settings)
    settings[key] = value;
  return std::nullopt;
}

const trigger_registry::entry* trigger_registry::find(const std::string& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

std::set<std::string> trigger_registry::uids() const {
  std::set<std::string> all;
  for (const auto& [uid, one] : entries_)
    all.insert(uid);
  return all;
}

std::size_t trigger_registry::count(kind what) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(uids_, [&](const auto& one) { return one.first.first == what; }));
}

status_report report_on(const trigger_registry::entry& trigger, const trigger_health& health) {
  auto report = troupe::report_on(trigger.plan.what, *trigger.plan.trigger);
  auto ready = readiness(trigger, health);
  report.conditions.push_back(ready);
  ready.type = source_of(trigger.plan).condition;
  report.conditions.push_back(std::move(ready));
  return report;
}

} // namespace troupe::actors
