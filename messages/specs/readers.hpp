#pragma once

#include "messages/field.hpp"

// One reader per kind. Each applies Fission's rules and run-time defaults.
namespace troupe::specs {

[[nodiscard]] package_spec read_package(const field& object, const object_meta& owner);
[[nodiscard]] environment_spec read_environment(const field& spec, platform where);
[[nodiscard]] function_spec read_function(const field& spec, const object_meta& owner,
                                          platform where);
[[nodiscard]] trigger_spec read_trigger(const field& spec, platform where);
[[nodiscard]] file_set_spec read_secret(const field& object);
[[nodiscard]] file_set_spec read_config_map(const field& object);
[[nodiscard]] event_trigger_spec read_event_trigger(kind what, const field& spec,
                                                    const object_meta& owner, platform where);
[[nodiscard]] canary_spec read_canary(const field& object, const object_meta& meta);

/// Fills in `function.worker`. A container's secrets and config maps become variables.
void read_worker(const field& spec, platform where, function_spec& function);

[[nodiscard]] std::vector<weighted_function> read_functions(const field& reference);
[[nodiscard]] method_set read_method(const field& json);

/// Text that will be handed to a process, where a NUL would end it.
[[nodiscard]] std::string read_process_text(const field& json);
[[nodiscard]] std::string read_variable_name(const field& json);
/// A container's command with its arguments. Empty without a command.
[[nodiscard]] std::vector<std::string> read_command(const field& container);
/// The memory limit in bytes, or zero. Reports the rest, which one machine does not enforce.
[[nodiscard]] std::uint64_t read_machine_resources(const field& resources);

/// The name in a `{namespace, name}` reference, which may not leave its owner's namespace.
std::string read_reference(const field& reference, const object_meta& owner);

/// Labels or annotations.
[[nodiscard]] string_map read_tags(const field& json);
[[nodiscard]] string_map read_labels(const field& json);

/// `methods` are the trigger's.
[[nodiscard]] std::shared_ptr<const cors_policy> read_cors(const field& config, method_set methods);

/// Null unless the trigger wants an Ingress, and is on a cluster.
[[nodiscard]] std::shared_ptr<const ingress_rule> read_ingress(const field& spec, platform where);

/// Refuses what would let a function out of its pod.
void check_pod_safety(const field& pod);
void check_container_safety(const field& container);

/// Reports what a pod spec asks for beyond the bare containers that Fission's CLI always writes.
void report_ignored_pod_spec(const field& pod, const char* reason);

} // namespace troupe::specs
