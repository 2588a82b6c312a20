#include "cli/objects/references.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/versions.hpp"

#include <vector>

namespace troupe::cli {

namespace {

using reference_set = std::set<std::pair<kind, std::string>>;

void add(reference_set& found, kind what, std::string name) {
  if (!name.empty())
    found.emplace(what, std::move(name));
}

void add_variables(reference_set& found, const json::value& holder) {
  for (const auto& variable : items_at(holder, {"env"})) {
    add(found, kind::secret, text_at(variable, {"valueFrom", "secretKeyRef", "name"}));
    add(found, kind::config_map, text_at(variable, {"valueFrom", "configMapKeyRef", "name"}));
  }
  for (const auto& source : items_at(holder, {"envFrom"})) {
    add(found, kind::secret, text_at(source, {"secretRef", "name"}));
    add(found, kind::config_map, text_at(source, {"configMapRef", "name"}));
  }
}

void add_pod(reference_set& found, const json::value& pod) {
  for (const auto* list : {"containers", "initContainers"})
    for (const auto& container : items_at(pod, {list}))
      add_variables(found, container);
  for (const auto& secret : items_at(pod, {"imagePullSecrets"}))
    add(found, kind::secret, text_at(secret, {"name"}));
  for (const auto& volume : items_at(pod, {"volumes"})) {
    add(found, kind::secret, text_at(volume, {"secret", "secretName"}));
    add(found, kind::config_map, text_at(volume, {"configMap", "name"}));
    for (const auto& source : items_at(volume, {"projected", "sources"})) {
      add(found, kind::secret, text_at(source, {"secret", "name"}));
      add(found, kind::config_map, text_at(source, {"configMap", "name"}));
    }
  }
}

/// Null if the path is missing.
json::value* find_at(json::object& root, json_path path) {
  auto* members = &root;
  json::value* found = nullptr;
  for (const auto key : path) {
    found = members != nullptr ? members->if_contains(key) : nullptr;
    members = found != nullptr ? found->if_object() : nullptr;
  }
  return found;
}

/// The object's `{namespace, name}` references.
std::vector<json::object*> reference_fields(json::object& object) {
  auto* holder = find_at(object, {"spec", "snapshot"});
  holder = holder != nullptr ? holder : find_at(object, {"spec"});
  if (holder == nullptr || !holder->is_object())
    return {};
  auto& spec = holder->get_object();
  std::vector places{find_at(spec, {"environment"}), find_at(spec, {"package", "packageref"})};
  for (const auto* list : {"secrets", "configmaps"})
    if (auto* items = find_at(spec, {list}); items != nullptr && items->is_array())
      for (auto& reference : items->get_array())
        places.push_back(&reference);
  std::vector<json::object*> references;
  for (auto* place : places)
    if (place != nullptr && place->is_object())
      references.push_back(&place->get_object());
  return references;
}

} // namespace

std::vector<std::pair<std::string, std::string>> functions_named(kind what,
                                                                 const json::object& object) {
  const auto& spec = value_at(object, {"spec"});
  std::vector<std::pair<std::string, std::string>> named;
  if (what == kind::alias)
    named.emplace_back("spec.functionName", text_at(spec, {"functionName"}));
  else if (what == kind::canary)
    for (const std::string key : {"newfunction", "oldfunction"})
      named.emplace_back("spec." + key, text_at(spec, {key}));
  else if (text_at(spec, {"functionref", "type"}) != "function-weights")
    named.emplace_back("spec.functionref.name", text_at(spec, {"functionref", "name"}));
  else
    for (const auto& weight : members_at(spec, {"functionref", "functionweights"}))
      named.emplace_back("spec.functionref.functionweights." + std::string{weight.key()},
                         split_qualified(weight.key()).first);
  std::erase_if(named, [](const auto& entry) { return entry.second.empty(); });
  return named;
}

std::vector<std::string> archive_fields_of(kind what) {
  if (what == kind::package)
    return {"source", "deployment"};
  return what == kind::version ? std::vector<std::string>{"code"} : std::vector<std::string>{};
}

bool is_version(kind what, const json::object& object) {
  return what == kind::version ||
         members_at(object, {"metadata", "annotations"}).contains(carried_version_annotation);
}

json::object with_blanks(kind what, json::object object) {
  for (auto* reference : reference_fields(object))
    reference->emplace("namespace", text_at(object, {"metadata", "namespace"}));
  if (what == kind::http_trigger) {
    object_at(object, {"spec"}).emplace("relativeurl", "");
    object_at(object, {"spec", "functionref"}).emplace("name", "");
  }
  return object;
}

reference_set references_of(kind what, const json::object& object) {
  reference_set found;
  const auto& spec = value_at(object, {"spec"});
  add(found, kind::environment, text_at(spec, {"environment", "name"}));
  add(found, kind::package, text_at(spec, {"package", "packageref", "name"}));
  add(found, kind::secret,
      text_at(spec, {what == kind::environment ? "imagepullsecret" : "secret"}));
  for (const auto listed : {kind::secret, kind::config_map})
    for (const auto& reference : items_at(spec, {info_of(listed).plural}))
      add(found, listed, text_at(reference, {"name"}));
  add_variables(found, spec);
  add_pod(found, value_at(spec, {"podspec"}));
  for (const auto* part : {"runtime", "builder"}) {
    add_variables(found, value_at(spec, {part, "container"}));
    add_pod(found, value_at(spec, {part, "podspec"}));
  }
  return found;
}

void place_in(const std::string& ns, placement how, kind what, json::object& object) {
  const auto set = [how](json::object& holder, const std::string& to) {
    if (const auto& old = value_at(holder, {"namespace"});
        how == placement::forced || (how == placement::if_unset) == (old.is_null() || old == ""))
      holder["namespace"] = to;
  };
  if (value_at(object, {"metadata"}).is_object())
    set(object_at(object, {"metadata"}), ns);
  const auto own = text_at(object, {"metadata", "namespace"});
  for (auto* reference : reference_fields(object))
    if (!text_at(*reference, {"name"}).empty() || !text_at(*reference, {"namespace"}).empty())
      set(*reference, own);
  if (what == kind::watch_trigger && value_at(object, {"spec"}).is_object())
    set(object_at(object, {"spec"}), own);
}

json::object as_authored(kind what, const json::object& object) {
  json::object result{{"apiVersion", info_of(what).api_version}, {"kind", info_of(what).name}};
  auto& metadata = object_at(result, {"metadata"});
  for (const auto* key : {"name", "namespace", "labels", "annotations"}) {
    auto value = value_at(object, {"metadata", key});
    if (auto* tags = value.if_object())
      tags->erase("kubectl.kubernetes.io/last-applied-configuration");
    if (!value.is_null() && value != json::object{})
      metadata[key] = std::move(value);
  }
  for (const auto& member : object)
    if (info_of(what).has_status() ? member.key() == "spec" : !result.contains(member.key()))
      result[member.key()] = member.value();
  return result;
}

bool has_uid_as_consumer_group(kind what, const json::object& object) {
  if (what != kind::queue_trigger)
    return false;
  const auto trigger = parse_as<event_trigger>(what, json::serialize(object));
  const auto* queue = std::get_if<queue_spec>(&trigger.spec.source);
  const auto* broker = queue != nullptr ? find_broker(queue->broker) : nullptr;
  return broker != nullptr && broker->has_setting("consumergroup") &&
         !queue->settings.contains("consumergroup");
}

} // namespace troupe::cli
