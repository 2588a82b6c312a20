// The part of a Function that shapes its workers: variables, resources, and a container.

#include "messages/digest.hpp"
#include "messages/json.hpp"
#include "messages/specs/readers.hpp"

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

void read_variable(const field& json, platform where, worker_spec& worker) {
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
    worker.needs_own_pod = where == platform::cluster;
    if (where == platform::machine)
      from.ignored_if_set("can name only a secret's or a config map's key on one machine");
    return;
  }
  worker.variables.push_back(std::move(variable));
}

void read_variables(const field& holder, platform where, worker_spec& worker) {
  for (const auto& json : holder["envFrom"].items())
    read_origin(json["secretRef"], json["configMapRef"], json,
                worker.variables.emplace_back(variable_source{read_variable_name(json["prefix"])}));
  for (const auto& json : holder["env"].items())
    read_variable(json, where, worker);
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

void read_container(const field& pod, platform where, worker_spec& worker) {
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
  read_variables(container, where, worker);
  if (where == platform::cluster) {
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

void read_worker(const field& spec, platform where, function_spec& function) {
  worker_spec worker;
  const auto pod = spec["podspec"];
  check_pod_safety(pod);
  if (function.runs_on == executor::container) {
    for (const auto& [what, names] :
         {std::pair{kind::config_map, &function.config_maps}, {kind::secret, &function.secrets}})
      for (auto& name : std::exchange(*names, {}))
        worker.variables.push_back({.name = "", .what = what, .object = std::move(name)});
    read_container(pod, where, worker);
  }
  read_variables(spec, where, worker);

  sha256 hash;
  if (function.runs_on == executor::poolmgr) {
    constexpr const char* pooled =
        "has no effect on pooled workers; set it on the environment, or use the executor newdeploy";
    report_ignored_pod_spec(pod, pooled);
    spec["resources"].ignored_if_set(pooled);
    if (worker.variables.empty() && !worker.needs_own_pod)
      return;
  } else {
    hash.add_parts({name_of(function.runs_on), pod.json(),
                    spec["resources"].has_content() ? spec["resources"].json() : ""});
    if (where == platform::machine) {
      if (const auto limit = read_machine_resources(spec["resources"]); worker.memory_limit == 0)
        worker.memory_limit = limit;
      if (function.runs_on == executor::newdeploy)
        report_ignored_pod_spec(pod, needs_cluster);
    }
  }
  if (worker.needs_own_pod)
    hash.add_parts({spec["env"].json()});
  worker.digest = hash.hex();

  if (where == platform::cluster) {
    worker.json = spec.json();
    if (json_or_null(worker.json).is_null())
      spec.invalid("may be nested at most " + std::to_string(max_json_depth) + " levels deep");
  }
  function.worker = std::make_shared<const worker_spec>(std::move(worker));
}

} // namespace troupe::specs
