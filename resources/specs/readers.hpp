#pragma once

#include "resources/field.hpp"
#include "resources/versions.hpp"
#include <functional>

// One reader per kind. Each applies Fission's rules and run-time defaults.
namespace troupe::specs {

/// What the reader of a kind is given.
struct spec_input {
  const field& object;
  const object_meta& meta;
  capabilities can;
};

/// Reads what all kinds have into `result`, and calls `read_spec` unless the JSON is malformed.
void read_object(kind what, std::string_view json, capabilities can, resource_base& result,
                 const std::function<void(const spec_input&)>& read_spec);

[[nodiscard]] package_spec read_package(const spec_input& from);
[[nodiscard]] environment_spec read_environment(const spec_input& from);
[[nodiscard]] function_spec read_function(const spec_input& from);
[[nodiscard]] trigger_spec read_trigger(const spec_input& from);
[[nodiscard]] file_set_spec read_secret(const spec_input& from);
[[nodiscard]] file_set_spec read_config_map(const spec_input& from);
[[nodiscard]] event_trigger_spec read_time_trigger(const spec_input& from);
[[nodiscard]] event_trigger_spec read_watch_trigger(const spec_input& from);
[[nodiscard]] event_trigger_spec read_queue_trigger(const spec_input& from);
[[nodiscard]] canary_spec read_canary(const spec_input& from);
[[nodiscard]] version_spec read_version(const spec_input& from);
[[nodiscard]] alias_spec read_alias(const spec_input& from);

/// A function's `spec`, or a version's snapshot of it.
[[nodiscard]] function_spec read_function_spec(const field& spec, const object_meta& owner,
                                               capabilities can);
/// An archive in the form of a package's `deployment`. Nothing if it is empty.
[[nodiscard]] std::optional<code_source> read_code(const field& json);
/// The alias or version in a trigger's reference to `function`. Empty for neither.
[[nodiscard]] std::string read_qualifier(const field& reference, const std::string& function);

/// Fills in `function.worker`. A container's secrets and config maps become variables.
void read_worker(const field& spec, capabilities can, function_spec& function);

/// Never null.
[[nodiscard]] const handler_format* read_handler(const field& json);
/// Reports the fields that do not go with the function's handler format.
void check_handler(const field& spec, const function_spec& function);
[[nodiscard]] std::vector<volume> read_volumes(const field& list);

[[nodiscard]] std::vector<weighted_function> read_functions(const field& reference);
[[nodiscard]] method_set read_method(const field& json);

/// Text that will be handed to a process, where a NUL would end it.
[[nodiscard]] std::string read_process_text(const field& json);
[[nodiscard]] std::string read_variable_name(const field& json);
/// A container's command with its arguments. Empty without a command.
[[nodiscard]] std::vector<std::string> read_command(const field& container);
/// The memory limit in bytes, or zero. Reports the rest, which one machine does not enforce.
[[nodiscard]] std::uint64_t read_machine_resources(const field& resources);

/// Refuses a limit that is no amount of memory, or not the one that was meant.
void check_memory(const field& resources);
void check_pod_memory(const field& resources, const field& pod);

/// The name in a `{namespace, name}` reference, which may not leave its owner's namespace.
std::string read_reference(const field& reference, const object_meta& owner);

/// Labels or annotations.
[[nodiscard]] string_map read_tags(const field& json);
[[nodiscard]] string_map read_labels(const field& json);

/// `methods` are the trigger's.
[[nodiscard]] std::shared_ptr<const cors_policy> read_cors(const field& config, method_set methods);

// Each is null if the field is absent.
[[nodiscard]] std::shared_ptr<const access_policy> read_access(const field& json);
[[nodiscard]] std::shared_ptr<const rate_limit>
read_rate_limit(const field& json, const trigger_spec& route, const object_meta& owner);
[[nodiscard]] std::shared_ptr<const tool_spec> read_tool(const field& json,
                                                         const object_meta& owner);
[[nodiscard]] std::shared_ptr<const invocation_policy> read_invocation(const field& json);
[[nodiscard]] std::shared_ptr<const state_spec>
read_state(const field& json, const object_meta& owner, executor runs_on);

/// Null unless the trigger wants an Ingress, and is on a cluster.
[[nodiscard]] std::shared_ptr<const ingress_rule> read_ingress(const field& spec, capabilities can);

/// Refuses what would let a function out of its pod.
void check_pod_safety(const field& pod);
void check_container_safety(const field& container);

/// Reports what a pod spec asks for beyond the bare containers that Fission's CLI always writes.
void report_ignored_pod_spec(const field& pod, const char* reason);

[[nodiscard]] std::shared_ptr<const keyed_spec> read_keyed(const field& json,
                                                           const function_spec& function);

} // namespace troupe::specs
