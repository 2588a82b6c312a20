#include "messages/digest.hpp"
#include "messages/json.hpp"
#include "messages/specs/readers.hpp"

namespace troupe::specs {

namespace {

/// Versions 1 and 2 predate `poolsize`.
constexpr std::size_t legacy_pool_size = 3;

constexpr const char* needs_cluster = "is not supported on one machine";

string_map read_plain_variables(const field& container, platform where) {
  string_map variables;
  for (const auto& variable : container["env"].items()) {
    const auto name = read_variable_name(variable["name"].required());
    if (!variable["valueFrom"].has_content())
      variables[name] = read_process_text(variable["value"]);
    else if (where == platform::machine)
      variable["valueFrom"].ignored_if_set("is not supported on one machine; give a value");
  }
  return variables;
}

builder_spec read_builder(const field& spec, int version, platform where) {
  const auto json = spec["builder"];
  check_pod_safety(json["podspec"]);
  check_container_safety(json["container"]);
  builder_spec builder{json["image"].text(), json["command"].text(),
                       read_plain_variables(json["container"], where), 0,
                       sha256{}.add_parts({json.json(), spec["imagepullsecret"].text()}).hex()};
  if (version == 1) {
    json["image"].ignored_if_set("has no effect: builds need version 2 or 3");
    builder.image.clear();
  }
  if (where == platform::machine) {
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

std::string digest_of(const field& spec, const runtime_spec& runtime, platform where) {
  sha256 hash;
  hash.add_parts(
      {std::to_string(runtime.version), runtime.image, runtime.keep_archive ? "keep" : "unpack"});
  for (const auto& word : runtime.command)
    hash.add_parts({"word", word});
  for (const auto& [name, value] : runtime.variables)
    hash.add_parts({"variable", name, value});
  if (runtime.memory_limit > 0)
    hash.add_parts({"memory", std::to_string(runtime.memory_limit)});
  if (where == platform::cluster)
    hash.add_parts({spec["runtime"]["container"].json(), spec["runtime"]["podspec"].json(),
                    spec["resources"].json(), spec["imagepullsecret"].text()});
  return hash.hex();
}

} // namespace

environment_spec read_environment(const field& spec, platform where) {
  environment_spec result;
  auto& runtime = result.runtime;
  runtime.version = static_cast<int>(spec["version"].required().number(1, 3).value_or(1));
  runtime.image = spec["runtime"].required()["image"].text();
  runtime.keep_archive = spec["keeparchive"].flag();
  const auto container = spec["runtime"]["container"];
  check_container_safety(container);
  runtime.command = read_command(container);
  runtime.variables = read_plain_variables(container, where);
  if (where == platform::machine)
    for (const auto& resources : {spec["resources"], container["resources"]})
      if (const auto limit = read_machine_resources(resources); limit > 0)
        runtime.memory_limit = limit;
  if (runtime.command.empty() || where == platform::cluster)
    spec["runtime"]["image"].required();
  result.runtime_digest = digest_of(spec, runtime, where);

  const auto pool_size = spec["poolsize"].number().value_or(0);
  result.pool_size = runtime.version < 3 ? legacy_pool_size : static_cast<std::size_t>(pool_size);
  result.grace_period = std::chrono::seconds{spec["terminationGracePeriod"].number().value_or(0)};

  check_pod_safety(spec["runtime"]["podspec"]);
  result.builder = read_builder(spec, runtime.version, where);
  (void)spec["allowAccessToExternalNetwork"].flag();

  if (const auto sharing = spec["allowedFunctionsPerContainer"];
      sharing.one_of({"single", "infinite"}) == "infinite")
    sharing.ignored_if_set("infinite is not supported: each worker loads one function");

  if (where == platform::machine) {
    report_what_needs_a_cluster(spec, runtime);
  } else {
    report_sidecar_settings(spec["runtime"]["podspec"]);
    result.json = spec.json();
    if (spec.present() && json_or_null(result.json).is_null())
      spec.invalid("may be nested at most " + std::to_string(max_json_depth) + " levels deep");
  }
  return result;
}

} // namespace troupe::specs
