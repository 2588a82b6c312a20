#pragma once

// What the pods of workers and of builds are made of.

#include "k8s/launcher/pod_settings.hpp"
#include "k8s/sidecar/claim.hpp"

namespace troupe::k8s {

/// As Kubernetes merges a patch, but skips the `null` that Go clients write for unset fields, and
/// their `""` in place of a value.
void merge(json::object& base, const json::object& changes);

[[nodiscard]] json::object named(std::string_view name, std::string_view key, json::value value);
[[nodiscard]] json::object pod_field(std::string_view path);

[[nodiscard]] json::object plain_container(std::string_view name, std::string_view image,
                                           const pod_settings& settings);
[[nodiscard]] json::object sidecar(pod_ports ports, const pod_settings& settings);

[[nodiscard]] json::object plain_pod_spec(json::object main, json::object sidecar_spec,
                                          const std::string& pull_secret,
                                          const pod_settings& settings);
[[nodiscard]] json::object& main_container(json::object& pod_spec);

/// Merges an author's podspec. A container without a name, or named `alias`, is the main one. Of
/// the sidecar only its resources count.
void merge_overrides(json::object& pod_spec, json::object overrides, std::string_view alias = {});

/// Sets the fields that an author's podspec must not override.
void finish_pod_spec(json::object& pod_spec, const pod_settings& settings);

/// The labels by which we, Fission's CLI and network policies recognize a pod.
[[nodiscard]] json::object labels_for(const environment& env, const pod_settings& settings);
/// The labels and annotations of the environment, and of the function that owns it.
[[nodiscard]] json::object inherited_metadata(const environment& env);

/// Makes Kubernetes remove an object with its owner, even when no node is running.
[[nodiscard]] json::array owned_by(kind what, const object_meta& owner);

} // namespace troupe::k8s
