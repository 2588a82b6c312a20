#include "base/digest.hpp"
#include "base/files.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>

namespace troupe::specs {

namespace {

constexpr std::size_t max_mounts = 256;

/// Fission lets a pod of its own take any number of calls. We need a bound to scale on, except
/// where the number of workers is fixed anyway.
constexpr std::uint32_t slots_if_scaled = 20;
constexpr std::uint32_t slots_if_fixed = 1000;

constexpr duration container_idle_timeout = 60s;
constexpr const char* scales_on_calls = "is not supported: functions scale on their waiting calls";

/// In most of a Function's numbers, zero means "unset".
template <class T>
void assign_if_positive(T& setting, const field& json) {
  if (const auto value = json.number().value_or(0); value > 0) {
    if constexpr (std::is_same_v<T, duration>)
      setting = std::chrono::seconds{value};
    else
      setting = static_cast<T>(value);
  }
}

std::vector<std::string> read_mounts(const field& list, const object_meta& owner) {
  std::vector<std::string> names;
  for (const auto& reference : list.items()) {
    if (names.size() == max_mounts) {
      list.invalid("may have at most " + std::to_string(max_mounts) + " entries");
      break;
    }
    reference["name"].required();
    auto name = read_reference(reference, owner);
    if (std::find(names.begin(), names.end(), name) != names.end())
      reference["name"].invalid("appears twice in the list");
    reference["mountPath"].ignored_if_set("is not supported");
    names.push_back(std::move(name));
  }
  return names;
}

/// Fission's CLI always writes a `requestsPerPod` of 1, so 1 alone means unset.
bool are_slots_unset(const scaling_policy& scaling, const object_meta& owner) {
  const auto enforcement = owner.annotations.find(enforcement_annotation);
  return scaling.slots_per_worker == 1 &&
         (enforcement == owner.annotations.end() || enforcement->second != "strict");
}

void read_pooled_scaling(const field& spec, const field& strategy, scaling_policy& scaling) {
  for (const auto* key : {"MinScale", "MaxScale", "TargetCPUPercent"})
    strategy[key].ignored_if_set("has no effect with poolmgr; see concurrency and retainPods");
  assign_if_positive(scaling.max_workers, spec["concurrency"]);
  assign_if_positive(scaling.retained_workers, spec["retainPods"]);
  scaling.once_only = spec["onceOnly"].flag();
  if (scaling.once_only)
    scaling.slots_per_worker = 1;
}

void read_own_scaling(const field& spec, const field& strategy, const object_meta& owner,
                      bool is_app, scaling_policy& scaling) {
  scaling.max_workers = 0;
  assign_if_positive(scaling.min_workers, strategy["MinScale"]);
  assign_if_positive(scaling.max_workers, strategy["MaxScale"]);
  if (scaling.max_workers == 0 || scaling.max_workers < scaling.min_workers)
    strategy["MaxScale"].invalid("must be positive and at least MinScale");
  scaling.retained_workers = scaling.min_workers;
  if (!is_app && are_slots_unset(scaling, owner))
    scaling.slots_per_worker = scaling.max_workers > std::max<std::size_t>(scaling.min_workers, 1)
                                   ? slots_if_scaled
                                   : slots_if_fixed;
  strategy["TargetCPUPercent"].ignored_if_set(scales_on_calls);
  for (const auto* key : {"onceOnly", "retainPods"})
    spec[key].ignored_if_set("has an effect only with poolmgr; see MinScale and MaxScale");
}

void read_strategy(const field& spec, const object_meta& owner, function_spec& function) {
  (void)spec["InvokeStrategy"]["StrategyType"].one_of({"execution"});
  const auto strategy = spec["InvokeStrategy"]["ExecutionStrategy"];
  const auto chosen = strategy["ExecutorType"].one_of({"poolmgr", "newdeploy", "container"});
  for (const auto which : {executor::newdeploy, executor::container})
    if (chosen == name_of(which))
      function.runs_on = which;

  for (const auto& count : {strategy["MinScale"], strategy["MaxScale"], spec["concurrency"]})
    (void)count.number();
  (void)strategy["TargetCPUPercent"].number(0, 100);
  for (const auto* key : {"hpaMetrics", "hpaBehavior"})
    strategy[key].ignored_if_set(scales_on_calls);

  auto& scaling = function.scaling;
  assign_if_positive(scaling.start_timeout, strategy["SpecializationTimeout"]);
  assign_if_positive(scaling.slots_per_worker, spec["requestsPerPod"]);
  if (are_slots_unset(scaling, owner))
    scaling.slots_per_worker = function.handler->slots;
  if (const auto idle = spec["idletimeout"].number())
    scaling.idle_timeout = std::chrono::seconds{*idle};
  else if (function.runs_on == executor::container)
    scaling.idle_timeout = container_idle_timeout;
  if (function.runs_on == executor::poolmgr)
    read_pooled_scaling(spec, strategy, scaling);
  else
    read_own_scaling(spec, strategy, owner, function.handler->is_app(), scaling);
}

streaming_limits read_streaming(const field& json) {
  streaming_limits limits;
  assign_if_positive(limits.idle, json["idleTimeoutSeconds"]);
  assign_if_positive(limits.total, json["maxDurationSeconds"]);
  if (limits.total > 0s && limits.total < limits.idle)
    json["maxDurationSeconds"].invalid("must be at least idleTimeoutSeconds");
  // Only validated: the protocol is detected for each call.
  (void)json["protocol"].one_of({"auto", "sse", "chunked", "websocket"});
  return limits;
}

/// Which package holds the code does not count, nor the order of the fields.
std::string digest_of(const field& spec) {
  string_map fields{{"package", spec["package"]["functionName"].text()}};
  for (const auto& [key, value] : spec.members())
    if (key != "versioning" && value.present())
      fields.emplace(key, value.json());
  sha256 hash;
  for (const auto& [key, value] : fields)
    hash.add_parts({key, value});
  return hash.hex().substr(0, 15); // Short enough to need no allocation.
}

} // namespace

function_spec read_function(const spec_input& from) {
  const auto spec = from.object["spec"];
  auto result = read_function_spec(spec, from.meta, from.can);
  result.digest = digest_of(spec);
  result.versioning.is_manual = spec["versioning"]["mode"].one_of({"auto", "manual"}) == "manual";
  assign_if_positive(result.versioning.retained, spec["versioning"]["retain"]);
  if (const auto pace = from.object["metadata"]["annotations"][canary_annotation];
      !canary_pace::from_text(pace.text()))
    pace.invalid("must look like " + canary_pace{}.text() +
                 ", with percentages and an interval of at least 1s");
  return result;
}

function_spec read_function_spec(const field& spec, const object_meta& owner, capabilities can) {
  function_spec result;
  result.handler = read_handler(spec["handler"]);
  read_strategy(spec, owner, result);
  if (result.runs_on != executor::container) {
    if (!result.is_static())
      spec["environment"].required()["name"].required();
    spec["package"].required()["packageref"]["name"].required();
    result.environment = read_reference(spec["environment"], owner);
    result.package = read_reference(spec["package"]["packageref"], owner);
    result.entry_point = spec["package"]["functionName"].text();
  }
  result.secrets = read_mounts(spec["secrets"], owner);
  result.config_maps = read_mounts(spec["configmaps"], owner);
  assign_if_positive(result.limits.timeout, spec["functionTimeout"]);
  check_handler(spec, result);
  if (result.is_static())
    result.fallback = fs::path{spec["fallback"].text()}.relative_path().lexically_normal();
  else
    read_worker(spec, can, result);

  if (spec["streaming"].present())
    result.limits.streaming = read_streaming(spec["streaming"]);

  result.tool = read_tool(spec["tool"], owner);
  result.invocation = read_invocation(spec["invocation"]);
  result.state = read_state(spec["state"], owner, result.runs_on);
  result.keyed = read_keyed(spec["keyed"], result);
  if (result.takes_turns() && result.limits.streaming)
    spec["streaming"].invalid("cannot be set for a keyed function or a workflow, whose answer is "
                              "held back until its state is stored");
  return result;
}

} // namespace troupe::specs
