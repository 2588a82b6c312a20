#include "k8s/ingress.hpp"

#include "k8s/client/reconciler.hpp"
#include "messages/protocols/hosting.hpp"
#include "resources/routes.hpp"
#include "resources/versions.hpp"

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

// The ports of the routers' Service.
constexpr int routes_port = 80;
constexpr int filtered_port = 81; ///< Serves only the routes that have an Ingress.

constexpr duration upgrade_pause = 500ms;

/// The hash tells `a-b` in `c` from `a` in `b-c`.
std::string name_for(const object_key& trigger, const installation& ours) {
  return trigger.name + '-' + trigger.ns + '-' +
         sha256{}.add_parts({ours.name, trigger.ns, trigger.name}).hex().substr(0, 8);
}

json::object manifest_of(const http_trigger& trigger, const object_key& key,
                         const ingress_settings& settings) {
  const auto& wanted = *trigger.spec.ingress;
  const json::object service{
      {"name", settings.router_service},
      {"port", {{"number", wanted.is_wider_than_route ? filtered_port : routes_port}}}};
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

  json::object metadata{
      {"name", key.name},
      {"namespace", key.ns},
      {"labels",
       {{installation_label, settings.ours.name},
        {"triggerName", trigger.meta.key.name},
        {"triggerNamespace", trigger.meta.key.ns},
        {"functionName", split_qualified(trigger.spec.functions.front().name).first}}}};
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
      supervised_actor::extend_with<change_listener>::extend<caf::reacts_to<ingress_applied>,
                                                             caf::reacts_to<wake_up>>;
  static constexpr const char* name = "ingress";

  ingress_state(handle::pointer self, const api_client& api, ingress_settings settings,
                const node_directory& others)
      : self_{self}, settings_{std::move(settings)}, store_{others.store}, watcher_{others.watcher},
        peers_{others.peers},
        ingresses_{api,
                   {"/apis/networking.k8s.io/v1", "ingresses", {}, settings_.ours.selector()},
                   {settings_.ours.own_namespace},
                   [me = handle{self}](const object_key& key, const auto& refusal) {
                     caf::anon_send(me, ingress_applied{key, refusal});
                   }} {
    start_once_routers_filter();
  }

  handle::behavior_type behavior() {
    return {
        [this](describe) {
          return description{{{"ingresses", triggers_.size()}}, {}};
        },
        [this](const changes& batch) { apply(batch); },
        [](flush) { return done{}; },
        [this](const ingress_applied& event) { report(event); },
        [this](wake_up) { start_once_routers_filter(); },
    };
  }

private:
  /// During an upgrade from protocol 2, `filtered_port` leads nowhere until a new router is ready.
  void start_once_routers_filter() {
    const auto retry = [this] { self_->delayed_send(self_, upgrade_pause, wake_up{}); };
    self_->request(peers_, caf::infinite, list_nodes{})
        .then(
            [this, retry](node_list& all) {
              std::erase_if(all.nodes, [](const known_node& one) {
                return !one.is_ready || !one.identity.roles.has(role::router);
              });
              const auto is_new = [](const known_node& one) {
                return one.identity.speaks.newest >= protocol_with_queries;
              };
              if (all.nodes.empty() || std::ranges::any_of(all.nodes, is_new))
                self_->send(watcher_, subscribe{handle{self_}});
              else
                retry();
            },
            [retry](const caf::error&) { retry(); });
  }

  void apply(const changes& batch) {
    write_statuses cleared;
    for (const auto& [trigger_key, trigger] : batch.of<http_trigger>(kind::http_trigger)) {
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
  watcher_actor watcher_;
  peers_actor peers_;
  std::map<object_key, std::shared_ptr<const http_trigger>> triggers_; ///< By their Ingress.
  reconciler ingresses_;
};

} // namespace

supervised_actor spawn_ingress(caf::actor_system& system, api_client api, ingress_settings settings,
                               node_directory others) {
  return spawn_from_state<ingress_state>(system, std::move(api), std::move(settings),
                                         std::move(others));
}

} // namespace troupe::k8s
