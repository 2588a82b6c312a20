#include "k8s/ingress.hpp"

#include "k8s/client/keeper.hpp"
#include "messages/protocols/hosting.hpp"
#include "messages/routes.hpp"

#include <caf/send.hpp>

namespace troupe::k8s {

struct ingress_applied {
  object_key key;
  std::optional<failure> refusal;
};

} // namespace troupe::k8s

TROUPE_LOCAL_MESSAGE(k8s::ingress_applied)

namespace troupe::k8s {

namespace {

/// The hash tells `a-b` in `c` from `a` in `b-c`.
std::string name_for(const object_key& trigger, const installation& ours) {
  return trigger.name + '-' + trigger.ns + '-' +
         sha256{}.add_parts({ours.name, trigger.ns, trigger.name}).hex().substr(0, 8);
}

json::object manifest_of(const http_trigger& trigger, const object_key& key,
                         const ingress_settings& settings) {
  const auto& wanted = *trigger.spec.ingress;
  const json::object service{{"name", settings.router_service}, {"port", {{"number", 80}}}};
  const json::object path{
      {"path", wanted.path}, {"pathType", wanted.path_type}, {"backend", {{"service", service}}}};
  json::object rule{{"http", {{"paths", json::array{path}}}}};
  json::object tls{{"secretName", wanted.tls_secret}};
  if (!wanted.host.empty()) {
    rule["host"] = wanted.host;
    tls["hosts"] = json::array{wanted.host};
  }
  json::object spec{{"rules", json::array{rule}}};
  if (!wanted.tls_secret.empty())
    spec["tls"] = json::array{tls};
  if (!settings.class_name.empty() && !wanted.annotations.contains("kubernetes.io/ingress.class"))
    spec["ingressClassName"] = settings.class_name;

  json::object metadata{{"name", key.name},
                        {"namespace", key.ns},
                        {"labels",
                         {{installation_label, settings.ours.name},
                          {"triggerName", trigger.meta.key.name},
                          {"triggerNamespace", trigger.meta.key.ns},
                          {"functionName", trigger.spec.functions.front().name}}}};
  for (const auto& [name, value] : wanted.annotations)
    object_at(metadata, {"annotations"})[name] = value;
  return {{"apiVersion", "networking.k8s.io/v1"},
          {"kind", "Ingress"},
          {"metadata", std::move(metadata)},
          {"spec", std::move(spec)}};
}

status_report report_about(const object_meta& trigger) {
  return {kind::http_trigger, trigger.key, trigger.uid, trigger.generation, {}, {}, true};
}

class ingress_state {
public:
  using handle =
      supervised_actor::extend_with<change_listener>::extend<caf::reacts_to<ingress_applied>>;
  static constexpr const char* name = "ingress";

  ingress_state(handle::pointer self, const api_client& api, ingress_settings settings,
                store_actor store, const watcher_actor& watcher)
      : self_{self}, settings_{std::move(settings)}, store_{std::move(store)},
        ingresses_{api,
                   {"/apis/networking.k8s.io/v1", "ingresses", {}, settings_.ours.selector()},
                   {settings_.ours.own_namespace},
                   [me = handle{self}](const object_key& key, const auto& refusal) {
                     caf::anon_send(me, ingress_applied{key, refusal});
                   }} {
    self_->send(watcher, subscribe{handle{self_}});
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"ingresses", triggers_.size()}}, {}};
        },
        [this](const changes& batch) { apply(batch); },
        [](flush) { return done{}; },
        [this](const ingress_applied& event) { report(event); },
    };
  }

private:
  void apply(const changes& batch) {
    write_statuses cleared;
    for (const auto& [trigger_key, trigger] : batch.triggers) {
      const object_key key{settings_.ours.own_namespace, name_for(trigger_key, settings_.ours)};
      if (trigger && trigger->spec.ingress && can_be_served(*trigger)) {
        triggers_[key] = trigger;
        ingresses_.want(key, manifest_of(*trigger, key, settings_));
        continue;
      }
      const auto had_one = triggers_.erase(key) > 0;
      if (had_one)
        ingresses_.drop(key);
      if (trigger && (had_one || batch.complete))
        cleared.reports.push_back(report_about(trigger->meta));
    }
    if (batch.complete)
      ingresses_.remove_unless([](const object_key&) { return false; });
    if (!cleared.reports.empty())
      self_->send(store_, std::move(cleared));
  }

  void report(const ingress_applied& event) {
    const auto found = triggers_.find(event.key);
    if (found == triggers_.end())
      return;
    auto status = report_about(found->second->meta);
    const std::string type{ingress_condition};
    status.conditions = {event.refusal ? condition{type, condition::truth::no, "IngressRefused",
                                                   event.refusal->message}
                                       : condition{type, condition::truth::yes, "IngressApplied",
                                                   "Ingress " + event.key.text()}};
    self_->send(store_, write_statuses{{std::move(status)}});
  }

  handle::pointer self_;
  ingress_settings settings_;
  store_actor store_;
  std::map<object_key, std::shared_ptr<const http_trigger>> triggers_; ///< By their Ingress.
  keeper ingresses_;
};

} // namespace

supervised_actor spawn_ingress(caf::actor_system& system, api_client api, ingress_settings settings,
                               store_actor store, watcher_actor watcher) {
  return spawn_from_state<ingress_state>(system, std::move(api), std::move(settings),
                                         std::move(store), std::move(watcher));
}

} // namespace troupe::k8s
