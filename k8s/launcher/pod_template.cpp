#include "k8s/launcher/pod_template.hpp"

#include "base/digest.hpp"
#include "k8s/installation.hpp"
#include "k8s/launcher/pod_parts.hpp"
#include "k8s/launcher/pod_view.hpp"
#include "k8s/launcher/volumes.hpp"
#include "workers/own_server.hpp"
#include "workers/runtime_protocol.hpp"
#include <boost/algorithm/string/replace.hpp>

namespace troupe::k8s {

namespace {

executor executor_of(const environment& env) {
  return env.spec.owner ? env.spec.owner->spec.runs_on : executor::poolmgr;
}

pod_ports ports_of(const environment& env) {
  const auto declared = env.spec.owner ? env.spec.owner->spec.worker->port : std::uint16_t{};
  return declared != 0 ? pod_ports::around(declared) : pod_ports{};
}

std::string runtime_name_of(const environment& env) {
  const auto& name =
      (executor_of(env) == executor::container ? env.spec.owner->meta : env.meta).key.name;
  return name == sidecar_container ? "runtime" : name;
}

json::array code_volumes() {
  json::array facts;
  for (const std::string name : {"name", "namespace"})
    facts.emplace_back(pod_field("metadata." + name)).as_object()["path"] = name;
  return {named("userfunc", "emptyDir", json::object{}),
          named("secrets", "emptyDir", json::object{{"medium", "Memory"}}),
          named("configmaps", "emptyDir", json::object{}),
          named("podinfo", "downwardAPI", json::object{{"items", std::move(facts)}})};
}

/// The runtime and the sidecar, both held back from SIGTERM until the pod's calls have ended.
json::object draining_pod_spec(const environment& env, const json::value& spec,
                               const pod_settings& settings) {
  const auto ports = ports_of(env);
  auto runtime = plain_container(runtime_name_of(env), env.spec.runtime.image, settings);
  merge(
      runtime,
      {{"env", json::array{named("PORT", "value", json::string{std::to_string(ports.runtime)})}}});
  auto pod = plain_pod_spec(std::move(runtime), sidecar(ports, settings),
                            text_at(spec, {"imagepullsecret"}), settings);
  const json::object drain{{"httpGet", {{"path", "/drain"}, {"port", ports.sidecar}}}};
  for (auto& container : pod["containers"].as_array())
    object_at(container.as_object(), {"lifecycle"})["preStop"] = drain;
  return pod;
}

void add_runtime(json::object& pod, const json::value& spec, pod_ports ports,
                 const pod_settings& settings) {
  merge(pod, {{"volumes", code_volumes()},
              {"terminationGracePeriodSeconds", value_at(spec, {"terminationGracePeriod"})}});
  for (auto& container : pod["containers"].as_array())
    merge(container.as_object(),
          {{"volumeMounts", json::array{named("userfunc", "mountPath", "/userfunc"),
                                        named("secrets", "mountPath", "/secrets"),
                                        named("configmaps", "mountPath", "/configs")}}});
  auto& runtime = main_container(pod);
  merge(runtime, {{"ports", json::array{named("http-env", "containerPort", ports.runtime)}},
                  {"env", json::array{named("USERFUNCVOL", "value", "/userfunc"),
                                      named("TROUPE_SECRETS_DIR", "value", "/secrets"),
                                      named("TROUPE_CONFIGS_DIR", "value", "/configs")}},
                  {"volumeMounts", json::array{named("podinfo", "mountPath", "/etc/podinfo")}},
                  {"resources", members_at(spec, {"resources"})}});
  for (const auto& [name, value] : workers::listener_variables(settings.function_url, "/userfunc"))
    merge(runtime, {{"env", json::array(1, named(name, "value", json::string{value}))}});
  auto overrides = members_at(spec, {"runtime", "container"});
  overrides.erase("name");
  merge(runtime, overrides);
  merge_overrides(pod, members_at(spec, {"runtime", "podspec"}));
}

void add_server(json::object& pod, const environment& env) {
  json::array command;
  for (const auto& word : workers::server_command(env)) // The kubelet reads `$$` as `$`.
    command.emplace_back(boost::algorithm::replace_all_copy(word, "$", "$$"));
  merge(main_container(pod), {{"command", std::move(command)},
                              {"args", json::array{}},
                              {"env", json::array(1, named("HOST", "value", "0.0.0.0"))}});
  pod["containers"].at(1).at("args").as_array().emplace_back("--own-server");
}

/// Secrets stay references, for the kubelet to read: a pod's spec is no secret.
void add_function(json::object& pod, const function& owner) {
  const auto spec = parse_json(owner.spec.worker->json);
  const auto is_container = owner.spec.runs_on == executor::container;
  if (owner.spec.runs_on != executor::poolmgr) {
    merge(main_container(pod), {{"resources", members_at(spec, {"resources"})}});
    merge_overrides(pod, members_at(spec, {"podspec"}),
                    is_container
                        ? text_at(items_at(spec, {"podspec", "containers"}).at(0), {"name"})
                        : owner.meta.key.name);
  }
  json::array sources;
  for (const auto& [list, key] :
       {std::pair{"configmaps", "configMapRef"}, {"secrets", "secretRef"}})
    for (const auto& reference : items_at(spec, {list}))
      if (is_container)
        sources.push_back(
            json::object{{key, json::object{{"name", text_at(reference, {"name"})}}}});
  auto& runtime = main_container(pod);
  for (const auto* more : {&items_at(runtime, {"envFrom"}), &items_at(spec, {"envFrom"})})
    sources.insert(sources.end(), more->begin(), more->end());
  merge(runtime, {{"envFrom", std::move(sources)}, {"env", value_at(spec, {"env"})}});
}

json::object selector_of(const environment& env, const pod_settings& settings) {
  return {{installation_label, settings.installation},
          {pool_label, pool_hash(pool_id_of(env))},
          {"managed", "true"}};
}

json::object own_labels(const environment& env, const pod_settings& settings) {
  auto labels = labels_for(env, settings);
  labels["executorType"] = name_of(executor_of(env));
  merge(labels, selector_of(env, settings));
  return labels;
}

json::object template_of(const environment& env, const pod_settings& settings) {
  const auto spec = json_or_null(env.spec.json);
  auto pod = draining_pod_spec(env, spec, settings);
  if (executor_of(env) != executor::container)
    add_runtime(pod, spec, ports_of(env), settings);
  if (workers::runs_own_server(env))
    add_server(pod, env);
  if (env.spec.owner)
    add_function(pod, *env.spec.owner);
  finish_pod_spec(pod, settings);

  auto metadata = inherited_metadata(env);
  // With this label, the launcher would delete the pod as that of a build that is over.
  object_at(metadata, {"labels"}).erase(build_label);
  merge(metadata,
        {{"labels", own_labels(env, settings)},
         {"annotations", json::object{{runtime_name_annotation, runtime_name_of(env)},
                                      {port_annotation, std::to_string(ports_of(env).runtime)}}}});
  json::object result{{"metadata", std::move(metadata)}, {"spec", std::move(pod)}};
  if (env.spec.owner)
    add_volumes(result, env.spec.owner->spec.worker->volumes);
  return result;
}

} // namespace

std::string pool_hash(std::string_view pool_id) {
  return sha256{}.add(pool_id).hex().substr(0, 12);
}

object_key deployment_key(const environment& env) {
  // Short enough that Kubernetes keeps the hash in the names of the pods.
  const auto stem = (env.spec.owner ? env.spec.owner->meta : env.meta).key.name.substr(0, 24);
  return {env.meta.key.ns,
          std::string{name_of(executor_of(env))} + '-' + stem + '-' + pool_hash(pool_id_of(env))};
}

json::object deployment_of(const environment& env, std::size_t replicas,
                           const pod_settings& settings) {
  const auto key = deployment_key(env);
  return {{"apiVersion", "apps/v1"},
          {"kind", "Deployment"},
          {"metadata",
           {{"name", key.name},
            {"namespace", key.ns},
            {"labels", own_labels(env, settings)},
            {"ownerReferences", owner_of_pods(env)}}},
          {"spec",
           {{"replicas", replicas},
            {"revisionHistoryLimit", 0},
            {"selector", json::object{{"matchLabels", selector_of(env, settings)}}},
            {"template", template_of(env, settings)}}}};
}

json::object own_pod_of(const environment& env, const std::string& name,
                        const pod_settings& settings) {
  auto pod = template_of(env, settings);
  merge(pod, {{"apiVersion", "v1"},
              {"kind", "Pod"},
              {"metadata", {{"name", name}, {"ownerReferences", owner_of_pods(env)}}}});
  if (const auto& owner = env.spec.owner)
    merge(object_at(pod, {"metadata", "labels"}), {{"functionName", owner->meta.key.name},
                                                   {"functionNamespace", owner->meta.key.ns},
                                                   {"functionUid", owner->meta.uid}});
  return pod;
}

json::array owner_of_pods(const environment& env) {
  return env.spec.owner ? owned_by(kind::function, env.spec.owner->meta)
                        : owned_by(kind::environment, env.meta);
}

} // namespace troupe::k8s
