#include "base/digest.hpp"
#include "base/json.hpp"
#include "resources/specs/readers.hpp"

namespace troupe::specs {

namespace {

/// Environments of versions 1 and 2 have no `poolsize`.
constexpr std::size_t legacy_pool_size = 3;

constexpr const char* needs_cluster = "is not supported on one machine";

string_map read_plain_variables(const field& container, capabilities can) {
  string_map variables;
  for (const auto& variable : container["env"].items()) {
    const auto name = read_variable_name(variable["name"].required());
    if (!variable["valueFrom"].has_content())
      variables[name] = read_process_text(variable["value"]);
    else if (!can.run_pods)
      variable["valueFrom"].ignored_if_set("is not supported on one machine; give a value");
  }
  return variables;
}

builder_spec read_builder(const field& spec, int version, capabilities can) {
  const auto json = spec["builder"];
  check_pod_safety(json["podspec"]);
  check_container_safety(json["container"]);
  builder_spec builder{json["image"].text(), json["command"].text(),
                       read_plain_variables(json["container"], can), 0,
                       sha256{}.add_parts({json.json(), spec["imagepullsecret"].text()}).hex()};
  if (version == 1) {
    json["image"].ignored_if_set("has no effect: builds need version 2 or 3");
    builder.image.clear();
  }
  if (!can.run_pods) {
    builder.memory_limit = read_machine_resources(json["container"]["resources"]);
    for (const auto& [key, setting] : json["container"].members())
      if (key != "name" && key != "env" && key != "resources")
        json["container"][key].ignored_if_set(needs_cluster);
    report_ignored_pod_spec(json["podspec"], needs_cluster);
  }
  return builder;
}

void report_what_needs_a_cluster(const field& spec, const runtime_spec& runtime) {

  const auto container = spec["runtime"]["container"];
  if (runtime.command.empty())
    container["args"].ignored_if_set("takes effect only together with a command");
  for (const auto& [key, setting] : container.members())
    if (key != "name" && key != "command" && key != "args" && key != "env" && key != "resources")
      container[key].ignored_if_set(needs_cluster);
  report_ignored_pod_spec(spec["runtime"]["podspec"], needs_cluster);
  spec["imagepullsecret"].ignored_if_set("is not supported on one machine, which pulls no image");
}

void report_sidecar_settings(const field& pod) {
  for (const auto& container : pod["containers"].items())
    if (container["name"].text() == sidecar_container)
      for (const auto& [key, setting] : container.members())
        if (key != "name" && key != "resources")
          container[key].ignored_if_set("has no effect: only the sidecar's resources can be set");
}

std::string digest_of(const field& spec, const runtime_spec& runtime, capabilities can) {
  sha256 hash;
  hash.add_parts(
      {std::to_string(runtime.version), runtime.image, runtime.keep_archive ? "keep" : "unpack"});
  for (const auto& word : runtime.command)
    hash.add_parts({"word", word});
  for (const auto& [name, value] : runtime.variables)
    hash.add_parts({"variable", name, value});
  if (runtime.memory_limit > 0)
    hash.add_parts({"memory", std::to_string(runtime.memory_limit)});
  if (can.run_pods)
    hash.add_parts({spec["runtime"]["container"].json(), spec["runtime"]["podspec"].json(),
                    spec["resources"].json(), spec["imagepullsecret"].text()});
  return hash.hex();
}

} // namespace

environment_spec read_environment(const spec_input& from) {
  const auto spec = from.object["spec"];
  const auto can = from.can;
  environment_spec result;
  auto& runtime = result.runtime;
  runtime.version = static_cast<int>(spec["version"].required().number(1, 3).value_or(1));
  runtime.image = spec["runtime"].required()["image"].text();
  runtime.keep_archive = spec["keeparchive"].flag();
  const auto container = spec["runtime"]["container"];
  check_container_safety(container);
  runtime.command = read_command(container);
  runtime.variables = read_plain_variables(container, can);
  if (!can.run_pods)
    for (const auto& resources : {spec["resources"], container["resources"]})
      if (const auto limit = read_machine_resources(resources); limit > 0)
        runtime.memory_limit = limit;
  if (runtime.command.empty() || can.run_pods)
    spec["runtime"]["image"].required();
  result.runtime_digest = digest_of(spec, runtime, can);

  const auto pool_size = spec["poolsize"].number().value_or(0);
  result.pool_size = runtime.version < 3 ? legacy_pool_size : static_cast<std::size_t>(pool_size);
  result.grace_period = std::chrono::seconds{spec["terminationGracePeriod"].number().value_or(0)};

  check_pod_safety(spec["runtime"]["podspec"]);
  result.builder = read_builder(spec, runtime.version, can);
  (void)spec["allowAccessToExternalNetwork"].flag();

  if (const auto sharing = spec["allowedFunctionsPerContainer"];
      sharing.one_of({"single", "infinite"}) == "infinite")
    sharing.ignored_if_set("infinite is not supported: each worker loads one function");

  if (!can.run_pods) {
    report_what_needs_a_cluster(spec, runtime);
  } else {
    check_memory(spec["resources"]);
    for (const auto& part : {spec["runtime"], spec["builder"]})
      check_pod_memory(part["container"]["resources"], part["podspec"]);
    report_sidecar_settings(spec["runtime"]["podspec"]);
    result.json = spec.json();
    if (spec.present() && json_or_null(result.json).is_null())
      spec.invalid("may be nested at most " + std::to_string(max_json_depth) + " levels deep");
  }
  return result;
}

} // namespace troupe::specs
