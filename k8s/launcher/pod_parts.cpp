#include "k8s/launcher/pod_parts.hpp"

#include "k8s/installation.hpp"
#include "k8s/sidecar/sidecar.hpp"

#include <algorithm>

namespace troupe::k8s {

namespace {

constexpr int sidecar_user = 65532;

/// The field by which Kubernetes tells a list's items apart. Other lists are replaced whole.
const char* merge_key_of(std::string_view list) {
  if (list == "containers" || list == "env" || list == "volumes" || list == "imagePullSecrets")
    return "name";
  if (list == "volumeMounts")
    return "mountPath";
  return list == "ports" ? "containerPort" : nullptr;
}

bool has_any(const json::value& item, std::initializer_list<std::string_view> keys) {
  return std::any_of(keys.begin(), keys.end(),
                     [&](auto key) { return !value_at(item, {key}).is_null(); });
}

void merge_items(json::array& base, const json::array& changes, std::string_view key) {
  for (const auto& item : changes) {
    auto* same = std::find_if(base.begin(), base.end(), [&](const json::value& known) {
      return value_at(known, {key}) == value_at(item, {key});
    });
    if (same == base.end())
      same = &base.emplace_back(json::object{});
    // A variable or a volume has only one source, so a new source replaces the old.
    if (has_any(*same, {"value", "valueFrom", "emptyDir", "downwardAPI"}))
      *same = json::object{};
    merge(same->as_object(), members_at(item, {}));
  }
}

void copy_tags(const string_map& tags, json::object& copy) {
  for (const auto& [key, value] : tags)
    if (key != "kubectl.kubernetes.io/last-applied-configuration")
      copy[key] = value;
}

} // namespace

void merge(json::object& base, const json::object& changes) {
  for (const auto& change : changes) {
    const auto& value = change.value();
    if (value.is_null() || (value == "" && base.contains(change.key())))
      continue;
    auto& target = base[change.key()];
    if (const auto* key = merge_key_of(change.key()); key != nullptr && value.is_array())
      merge_items(target.is_array() ? target.get_array() : target.emplace_array(),
                  value.get_array(), key);
    else if (value.is_object() && change.key() != "preStop") // A hook has one handler.
      merge(target.is_object() ? target.get_object() : target.emplace_object(), value.get_object());
    else
      target = value;
  }
}

json::object named(std::string_view name, std::string_view key, json::value value) {
  return {{"name", name}, {key, std::move(value)}};
}

json::object pod_field(std::string_view path) {
  return {{"fieldRef", json::object{{"fieldPath", path}}}};
}

json::object plain_container(std::string_view name, std::string_view image,
                             const pod_settings& settings) {
  return {{"name", name},
          {"image", image},
          {"imagePullPolicy", settings.pull_policy},
          {"terminationMessagePolicy", "FallbackToLogsOnError"},
          {"securityContext", json::object{{"allowPrivilegeEscalation", false}}}};
}

json::object sidecar(pod_ports ports, const pod_settings& settings) {
  json::array args{"agent", "--public-key", settings.public_key};
  if (ports.runtime != pod_ports{}.runtime)
    args.emplace_back("--runtime-port=" + std::to_string(ports.runtime));
  auto sidecar_spec = plain_container(sidecar_container, settings.sidecar_image, settings);
  merge(sidecar_spec,
        {{"args", std::move(args)},
         {"env", json::array{named("TROUPE_POD_UID", "valueFrom", pod_field("metadata.uid"))}},
         {"ports", json::array{named("http-fetcher", "containerPort", ports.sidecar)}},
         {"volumeMounts", json::array{named(sidecar_volume, "mountPath", sidecar_folder)}},
         {"resources", settings.sidecar_resources},
         {"securityContext",
          {{"runAsNonRoot", true},
           {"runAsUser", sidecar_user},
           {"readOnlyRootFilesystem", true},
           {"capabilities", json::object{{"drop", json::array{"ALL"}}}},
           {"seccompProfile", json::object{{"type", "RuntimeDefault"}}}}}});
  return sidecar_spec;
}

json::object plain_pod_spec(json::object main, json::object sidecar_spec,
                            const std::string& pull_secret, const pod_settings& settings) {
  json::object pod{{"containers", json::array{std::move(main), std::move(sidecar_spec)}},
                   {"volumes", json::array{named(sidecar_volume, "emptyDir",
                                                 json::object{{"medium", "Memory"}})}},
                   {"enableServiceLinks", false}};
  auto pull_secrets = settings.sidecar_pull_secrets;
  pull_secrets.push_back(pull_secret);
  for (const auto& name : pull_secrets)
    if (!name.empty())
      merge(pod, {{"imagePullSecrets", json::array{json::object{{"name", name}}}}});
  return pod;
}

json::object& main_container(json::object& pod_spec) {
  return pod_spec["containers"].as_array().front().as_object();
}

void merge_overrides(json::object& pod_spec, json::object overrides, std::string_view alias) {
  const auto main_name = text_at(main_container(pod_spec), {"name"});
  json::array containers;
  for (const auto& given : items_at(overrides, {"containers"})) {
    const auto name = text_at(given, {"name"});
    const auto is_main = name.empty() || name == alias;
    auto one = name == sidecar_container && !is_main
                   ? named(name, "resources", value_at(given, {"resources"}))
                   : members_at(given, {});
    one["name"] = is_main ? main_name : name;
    containers.push_back(std::move(one));
  }
  overrides["containers"] = std::move(containers);
  merge(pod_spec, overrides);
}

void finish_pod_spec(json::object& pod_spec, const pod_settings& settings) {
  pod_spec["automountServiceAccountToken"] = false;
  auto& main = main_container(pod_spec);
  main["image"] = mapped_image(text_at(main, {"image"}), settings);
}

json::object labels_for(const environment& env, const pod_settings& settings) {
  json::object labels{{installation_label, settings.installation},
                      {"app.kubernetes.io/component", "worker"}};
  if (!env.meta.key.name.empty())
    merge(labels, {{"environmentName", env.meta.key.name},
                   {"environmentNamespace", env.meta.key.ns},
                   {"environmentUid", env.meta.uid}});
  return labels;
}

json::object inherited_metadata(const environment& env) {
  json::object metadata;
  const auto inherit = [&](const object_meta& from) {
    copy_tags(from.labels, object_at(metadata, {"labels"}));
    copy_tags(from.annotations, object_at(metadata, {"annotations"}));
  };
  inherit(env.meta);
  if (env.spec.owner)
    inherit(env.spec.owner->meta);
  if (value_at(json_or_null(env.spec.json), {"allowAccessToExternalNetwork"}) == true)
    object_at(metadata, {"annotations"})["sidecar.istio.io/inject"] = "false";
  return metadata;
}

json::array owned_by(kind what, const object_meta& owner) {
  const auto& info = info_of(what);
  return json::array(1, json::object{{"apiVersion", info.api_version},
                                     {"kind", info.name},
                                     {"name", owner.key.name},
                                     {"uid", owner.uid}});
}

} // namespace troupe::k8s
