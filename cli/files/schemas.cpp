#include "cli/files/schemas.hpp"

#include "base/text.hpp"
#include "cli/files/yaml.hpp"

namespace troupe::cli {

namespace {

constexpr const char* custom_resource_definitions =
#include "cli/crds.inc"
    ;

/// What the CRDs leave free-form, and the two kinds that only spec folders have.
constexpr const char* other_schemas = R"(
text: &text {type: string}
texts: &texts {items: *text}
tags: &tags {additionalProperties: *text}
reference: &reference {open: true, properties: {name: *text, key: *text, optional: {}}}
metadata:
  properties:
    {name: *text, namespace: *text, labels: *tags, annotations: *tags, creationTimestamp: {},
     generation: {}, resourceVersion: {}, uid: {}, selfLink: {}, managedFields: {}, finalizers: {},
     ownerReferences: {}}
container: &container
  open: true
  properties:
    name: *text
    image: *text
    imagePullPolicy: *text
    workingDir: *text
    command: *texts
    args: *texts
    env:
      items:
        properties:
          name: *text
          value: *text
          valueFrom: {open: true, properties: {secretKeyRef: *reference, configMapKeyRef: *reference, fieldRef: {}}}
    envFrom: {items: {properties: {prefix: *text, secretRef: *reference, configMapRef: *reference}}}
    ports: {items: {open: true, properties: {name: *text, containerPort: {}, protocol: *text}}}
    resources: {open: true, properties: {requests: {}, limits: {}}}
    volumeMounts: {items: {open: true, properties: {name: *text, mountPath: *text, readOnly: {}}}}
    securityContext: {}
    readinessProbe: {}
    livenessProbe: {}
podspec:
  open: true
  properties:
    {containers: {items: *container}, initContainers: {items: *container}, volumes: {},
     nodeSelector: *tags, tolerations: {}, affinity: {}, securityContext: {},
     imagePullSecrets: {items: *reference}, terminationGracePeriodSeconds: {}}
kinds:
  DeploymentConfig:
    properties: {apiVersion: *text, kind: *text, name: *text, uid: *text}
  ArchiveUploadSpec:
    properties: {apiVersion: *text, kind: *text, name: *text, rootdir: *text, include: *texts, exclude: *texts}
)";

json::value to_json(const yaml_node& node) {
  if (node.shape == yaml_node::form::list) {
    json::array items;
    for (const auto& item : node.children)
      items.push_back(to_json(*item.value));
    return items;
  }
  if (node.shape != yaml_node::form::map)
    return typed_scalar(node);
  json::object members;
  for (const auto& member : node.children)
    members[member.key] = to_json(*member.value);
  return members;
}

void complete(json::object& schema, const json::value& others) {
  for (auto& property : object_at(schema, {"properties"})) {
    auto& inner = property.value().as_object();
    const auto& replacement = members_at(others, {property.key()});
    if (inner.contains("properties"))
      complete(inner, others);
    else if (!inner.contains("additionalProperties") && replacement.contains("properties"))
      inner = replacement;
  }
}

json::object read_schemas() {
  const auto others = to_json(*parse_yaml(other_schemas, "schemas").at(0).value);
  auto all = members_at(others, {"kinds"});
  for (const auto& root : parse_yaml(custom_resource_definitions, "deploy/crds")) {
    const auto definition = to_json(*root.value);
    auto schema =
        members_at(items_at(definition, {"spec", "versions"}).at(0), {"schema", "openAPIV3Schema"});
    complete(schema, others);
    all[text_at(definition, {"spec", "names", "kind"})] = std::move(schema);
  }
  return all;
}

} // namespace

kind_schema schema_of(std::string_view kind_name) {
  static const auto all = read_schemas();
  static const json::value none;
  for (const auto& known : all)
    if (equal_ignoring_case(known.key(), kind_name))
      return {known.key(), known.value()};
  return {"", none};
}

} // namespace troupe::cli
