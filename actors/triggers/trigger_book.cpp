#include "actors/triggers/trigger_book.hpp"

#include "messages/triggers/brokers.hpp"
#include "messages/triggers/schedule.hpp"

#include <algorithm>

namespace troupe::actors {

namespace {

/// A creation time has only whole seconds. Of a trigger that is this new, we know better.
constexpr auto just_created = 2s;

condition readiness(const trigger_book::entry& trigger,
                    const std::optional<std::string>& source_trouble,
                    const std::string& position_trouble) {
  using enum condition::truth;
  const auto& [plan, blocked, slots] = trigger;
  const auto& spec = plan.trigger->spec;
  if (blocked)
    return {"Ready", no, blocked->reason, blocked->message};
  if (slots == 0)
    return {"Ready", no, "FunctionNotFound", "there is no function '" + spec.function + "'"};
  if (!position_trouble.empty())
    return {"Ready", no, "PositionUnavailable", position_trouble};
  if (const auto* timer = std::get_if<timer_spec>(&spec.source))
    return {"Ready", yes, "CronRegistered", "scheduled in the zone " + timer->slots->zone_name()};
  if (!source_trouble)
    return {"Ready", unknown, "Connecting", ""};
  if (source_trouble->empty())
    return {"Ready", yes, "Subscribed", ""};
  return {"Ready", no, plan.what == kind::watch_trigger ? "WatchStartFailed" : "BrokerUnavailable",
          *source_trouble};
}

const char* fissions_condition(kind what) {
  if (what == kind::time_trigger)
    return "Scheduled";
  return what == kind::watch_trigger ? "Subscribed" : "BindingReady";
}

} // namespace

std::set<std::string> trigger_book::apply(const changes& batch, wall_time now) {
  for (const auto& [key, function] : batch.functions) {
    if (function)
      function_slots_[key] = std::max<std::size_t>(
          function->scaling().max_workers * function->scaling().slots_per_worker, 1);
    else
      function_slots_.erase(key);
  }
  for (const auto& [key, secret] : batch.secrets) {
    if (secret)
      secrets_[key] = secret;
    else
      secrets_.erase(key);
  }
  std::set<std::string> touched;
  for (const auto& news : batch.timers)
    set(kind::time_trigger, news, now, touched);
  for (const auto& news : batch.watches)
    set(kind::watch_trigger, news, now, touched);
  for (const auto& news : batch.queues)
    set(kind::queue_trigger, news, now, touched);
  if (!batch.functions.empty() || !batch.secrets.empty())
    for (auto& [uid, one] : entries_)
      if (resolve(one))
        touched.insert(uid);
  return touched;
}

json::object trigger_book::obstacles() const {
  json::object all;
  for (const auto& [uid, one] : entries_)
    if (one.blocked)
      all[one.plan.title()] = valid_utf8(one.blocked->message);
  return all;
}

void trigger_book::set(kind what, const change<event_trigger>& news, wall_time now,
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

bool trigger_book::resolve(entry& one) const {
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
  const auto complaint = [](const entry& of) { return of.blocked ? of.blocked->message : ""; };
  const auto is_same = fresh.slots == one.slots && fresh.plan.settings == one.plan.settings &&
                       complaint(fresh) == complaint(one);
  one = std::move(fresh);
  return !is_same;
}

std::optional<obstacle> trigger_book::gather_settings(const event_trigger& trigger,
                                                      string_map& settings) const {
  const auto& spec = std::get<queue_spec>(trigger.spec.source);
  const auto& broker = *find_broker(spec.broker);
  settings = spec.settings;
  if (!spec.secret.empty()) {
    const auto secret = secrets_.find({trigger.meta.key.ns, spec.secret});
    if (secret == secrets_.end())
      return obstacle{"SecretNotFound", "there is no secret '" + spec.secret + "'"};
    if (auto complaint = add_settings(broker, secret->second->spec.files, settings);
        !complaint.empty())
      return obstacle{"InvalidSpec", "in the secret '" + spec.secret + "', " + complaint};
  }
  if (settings.contains(canonical_setting(broker.server_setting)))
    return std::nullopt;
  if (own_broker_.type != spec.broker || own_broker_.settings.empty())
    return obstacle{"BrokerUnavailable",
                    "it names no server, and the node has no such broker: set " +
                        std::string{broker.server_setting} +
                        " in its metadata, or give the node --queue-type and --queue-url"};
  // Or a trigger could have the node's credentials sent to a server that it has not checked.
  for (const auto* key : {"tls", "ca", "unsafessl"})
    settings.erase(key);
  for (const auto& [key, value] : own_broker_.settings)
    settings[key] = value;
  return std::nullopt;
}

const trigger_book::entry* trigger_book::find(const std::string& uid) const {
  const auto found = entries_.find(uid);
  return found == entries_.end() ? nullptr : &found->second;
}

std::set<std::string> trigger_book::uids() const {
  std::set<std::string> all;
  for (const auto& [uid, one] : entries_)
    all.insert(uid);
  return all;
}

std::size_t trigger_book::count(kind what) const {
  return static_cast<std::size_t>(
      std::ranges::count_if(uids_, [&](const auto& one) { return one.first.first == what; }));
}

status_report report_on(const trigger_book::entry& trigger,
                        const std::optional<std::string>& source_trouble,
                        const std::string& position_trouble) {
  auto report = troupe::report_on(trigger.plan.what, *trigger.plan.trigger);
  auto ready = readiness(trigger, source_trouble, position_trouble);
  report.conditions.push_back(ready);
  ready.type = fissions_condition(trigger.plan.what);
  report.conditions.push_back(std::move(ready));
  return report;
}

} // namespace troupe::actors
