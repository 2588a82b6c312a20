// The part of a Function that shapes its workers: variables, resources, and a container.

#include "base/digest.hpp"
#include "base/json.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>
#include <array>

namespace troupe::specs {

namespace {

constexpr std::size_t max_variables = 2000;
constexpr const char* needs_cluster = "is not supported on one machine";

void read_origin(const field& of_secret, const field& of_config_map, const field& whole,
                 variable_source& variable) {
  if (of_secret.present() == of_config_map.present())
    whole.invalid("must name either a secret or a config map");
  const auto& reference = of_secret.present() ? of_secret : of_config_map;
  variable.what = of_secret.present() ? kind::secret : kind::config_map;
  variable.object = reference["name"].required().text();
  variable.is_optional = reference["optional"].flag();
}

void read_variable(const field& json, capabilities can, worker_spec& worker) {
  variable_source variable{read_variable_name(json["name"].required()),
                           read_process_text(json["value"])};
  const auto from = json["valueFrom"];
  if (from.has_content() && !variable.value.empty())
    from.invalid("cannot be combined with a value");
  if (from["secretKeyRef"].present() || from["configMapKeyRef"].present()) {
    read_origin(from["secretKeyRef"], from["configMapKeyRef"], from, variable);
    variable.key = from[variable.what == kind::secret ? "secretKeyRef" : "configMapKeyRef"]["key"]
                       .required()
                       .text();
  } else if (from.has_content()) {
    worker.needs_own_pod = can.run_pods;
    if (!can.run_pods)
      from.ignored_if_set("can name only a secret's or a config map's key on one machine");
    return;
  }
  worker.variables.push_back(std::move(variable));
}

void read_variables(const field& holder, capabilities can, worker_spec& worker) {
  for (const auto& json : holder["envFrom"].items())
    read_origin(json["secretRef"], json["configMapRef"], json,
                worker.variables.emplace_back(variable_source{read_variable_name(json["prefix"])}));
  for (const auto& json : holder["env"].items())
    read_variable(json, can, worker);
  if (worker.variables.size() > max_variables)
    holder["env"].invalid("may have at most " + std::to_string(max_variables) + " entries");
}

void report_what_needs_a_cluster(const field& pod, const field& container) {
  constexpr std::array used{"name", "image",   "command", "args",
                            "env",  "envFrom", "ports",   "resources"};
  for (const auto& [key, setting] : container.members())
    if (std::find(used.begin(), used.end(), key) == used.end())
      container[key].ignored_if_set(needs_cluster);
  for (const auto& [key, setting] : pod.members())
    if (key != "containers" && key != "terminationGracePeriodSeconds")
      pod[key].ignored_if_set(needs_cluster);
}

void read_container(const field& pod, capabilities can, worker_spec& worker) {
  const auto containers = pod.required()["containers"].items();
  if (containers.size() != 1)
    return pod["containers"].invalid("must have exactly one container");
  const auto& container = containers.front();
  if (const auto ports = container["ports"].items(); ports.size() != 1)
    container["ports"].invalid("must have exactly one port, on which the container listens");
  else
    worker.port = static_cast<std::uint16_t>(
        ports.front()["containerPort"].required().number(1, 65'535).value_or(0));
  worker.command = read_command(container);
  read_variables(container, can, worker);
  if (can.run_pods) {
    (void)container["image"].required().text();
    return;
  }
  if (worker.command.empty())
    container["command"].unsupported(
        "is needed on one machine, which runs no image; give the program that listens on $PORT");
  worker.memory_limit = read_machine_resources(container["resources"]);
  report_what_needs_a_cluster(pod, container);
}

} // namespace

void read_worker(const field& spec, capabilities can, function_spec& function) {
  worker_spec worker;
  const auto pod = spec["podspec"];
  check_pod_safety(pod);
  if (function.runs_on == executor::container) {
    for (const auto& [what, names] :
         {std::pair{kind::config_map, &function.config_maps}, {kind::secret, &function.secrets}})
      for (auto& name : std::exchange(*names, {}))
        worker.variables.push_back({.name = "", .what = what, .object = std::move(name)});
    read_container(pod, can, worker);
  }
  if (function.handler->name == "lambda") // For the time that its context says is left.
    worker.variables.push_back(
        {"AWS_LAMBDA_FUNCTION_TIMEOUT", std::to_string(function.limits.timeout / 1s)});
  read_variables(spec, can, worker);
  worker.volumes = read_volumes(spec["volumes"]);
  if (function.is_server()) {
    worker.run = read_process_text(spec["run"]);
    worker.port = static_cast<std::uint16_t>(spec["port"].number(0, 65'535).value_or(0));
  }

  sha256 hash;
  if (function.runs_on == executor::poolmgr) {
    constexpr const char* pooled =
        "has no effect on pooled workers; set it on the environment, or use the executor newdeploy";
    report_ignored_pod_spec(pod, pooled);
    spec["resources"].ignored_if_set(pooled);
    if (worker.variables.empty() && !worker.needs_own_start())
      return;
  } else {
    hash.add_parts({name_of(function.runs_on), pod.json(),
                    spec["resources"].has_content() ? spec["resources"].json() : ""});
    if (!can.run_pods) {
      if (const auto limit = read_machine_resources(spec["resources"]); worker.memory_limit == 0)
        worker.memory_limit = limit;
      if (function.runs_on == executor::newdeploy)
        report_ignored_pod_spec(pod, needs_cluster);
    } else {
      check_pod_memory(spec["resources"], pod);
    }
  }
  if (worker.needs_own_pod)
    hash.add_parts({spec["env"].json()});
  if (function.is_server())
    hash.add_parts({"run", worker.run, std::to_string(worker.port)});
  for (const auto& [name, path] : worker.volumes)
    hash.add_parts({"volume", name, path});
  worker.digest = hash.hex();

  if (can.run_pods) {
    worker.json = spec.json();
    if (json_or_null(worker.json).is_null())
      spec.invalid("may be nested at most " + std::to_string(max_json_depth) + " levels deep");
  }
  function.worker = std::make_shared<const worker_spec>(std::move(worker));
}

} // namespace troupe::specs
