#include "cli/commands/function_settings.hpp"

#include "cli/commands/app_settings.hpp"
#include "cli/commands/invocation.hpp"
#include "cli/commands/shared.hpp"
#include "resources/resources.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

void store_references(const arguments& args, const client& node, kind what, json::object& spec) {
  const std::string flag_name = what == kind::secret ? "secret" : "configmap";
  if (!args.has(flag_name))
    return;
  json::array references;
  for (const auto& name : comma_separated(args, flag_name))
    references.push_back(reference_to(node, what, name));
  spec[flag_name + 's'] = std::move(references);
}

/// Without `entry`, removes the variable.
void set_variable(json::object& spec, const std::string& name, std::optional<json::object> entry) {
  auto variables = items_at(spec, {"env"});
  auto* place = std::find_if(variables.begin(), variables.end(),
                             [&](const auto& one) { return text_at(one, {"name"}) == name; });
  if (place != variables.end())
    place = variables.erase(place);
  if (entry)
    variables.insert(place, std::move(*entry));
  spec["env"] = std::move(variables);
}

void store_variables(const arguments& args, const client& node, json::object& spec) {
  for (const auto& [flag_name, what, selector] :
       {std::tuple{"env-from-secret", kind::secret, "secretKeyRef"},
        std::tuple{"env-from-configmap", kind::config_map, "configMapKeyRef"}}) {
    for (const auto& [name, origin] : args.pairs(flag_name)) {
      const auto slash = origin.find('/');
      if (slash == std::string::npos)
        refuse(std::string{"--"}.append(flag_name) + " takes VARIABLE=NAME/KEY");
      const auto reference = reference_to(node, what, origin.substr(0, slash));
      const json::object key{{"name", reference.at("name")}, {"key", origin.substr(slash + 1)}};
      set_variable(spec, name,
                   json::object{{"name", name}, {"valueFrom", json::object{{selector, key}}}});
    }
  }
  for (const auto& given : args.texts("env-var")) {
    const auto equals = given.find('=');
    const auto name = given.substr(0, equals);
    if (equals != std::string::npos)
      set_variable(
          spec, name,
          json::object{{"name", name}, {"value", with_dollars_kept(given.substr(equals + 1))}});
    else if (given.ends_with('-'))
      set_variable(spec, given.substr(0, given.size() - 1), std::nullopt);
    else
      refuse("--env-var takes KEY=VALUE, or KEY- to remove one");
  }
}

void store_scale(const arguments& args, json::object& function) {
  const auto is_pooled = executor_of(function) == "poolmgr";
  const json_path place{"spec", "InvokeStrategy", "ExecutionStrategy"};
  if (is_pooled) {
    for (const std::string flag_name : {"minscale", "maxscale", "targetcpu"})
      if (args.has(flag_name))
        refuse("--" + flag_name +
               " needs --executortype newdeploy; a pooled function has --concurrency and "
               "--retainpods");
    // Even an empty strategy would be a change, and so a version.
    for (const auto* key : {"MinScale", "MaxScale"})
      if (members_at(function, place).contains(key))
        object_at(function, place).erase(key);
    return;
  }
  auto& strategy = object_at(function, place);
  if (args.has("concurrency"))
    warn("--concurrency has an effect only on pooled functions; see --maxscale");
  if (args.has("targetcpu"))
    warn("--targetcpu is not supported: functions scale on their waiting calls; see "
         "--requestsperpod");
  const auto is_first = number_at(strategy, {"MaxScale"}) == 0;
  if (args.has("minscale") || is_first)
    strategy["MinScale"] = args.has("minscale") ? args.number("minscale") : 1;
  if (args.has("maxscale") || is_first)
    strategy["MaxScale"] = args.has("maxscale")
                               ? args.number("maxscale", 1)
                               : std::max<std::int64_t>(number_at(strategy, {"MinScale"}), 1);
  if (number_at(strategy, {"MaxScale"}) < number_at(strategy, {"MinScale"}))
    refuse("--maxscale must not be below --minscale");
}

} // namespace

flags pooled_function_flags() {
  const std::string strategy = "spec.InvokeStrategy.ExecutionStrategy.";
  return flags{{"secret", takes::texts,
                "A Secret to read under /secrets; for a container, as variables"},
               {"configmap", takes::texts, "A ConfigMap to read under /configs; the same"},
               {"env-var,e", takes::texts, "A variable, as KEY=VALUE; KEY- removes it"},
               {"env-from-secret", takes::texts, "A variable from a Secret, as KEY=NAME/ITS_KEY"},
               {"env-from-configmap", takes::texts, "The same from a ConfigMap"},
               {"fntimeout,ft", takes::number, "Seconds that a call may run", "60",
                "spec.functionTimeout"},
               {"specializationtimeout,st", takes::number,
                "Seconds that a call may wait for a worker", "120",
                strategy + "SpecializationTimeout"},
               {"idletimeout", takes::number, "Seconds before an idle worker stops", "120",
                "spec.idletimeout"},
               {"requestsperpod,rpp", takes::number,
                "The most calls at once in one worker; an app takes more by default", "1",
                "spec.requestsPerPod"}} +
         invocation_flags();
}

flags function_flags() {
  return pooled_function_flags() +
         flags{{"minscale", takes::number, "Workers of its own that always run [1]"},
               {"maxscale", takes::number, "The most of them [minscale]"},
               {"versioning", takes::text, "auto, or manual to keep only published versions", "",
                "spec.versioning.mode"},
               {"retain-versions", takes::number, "How many versions to keep [10]", "",
                "spec.versioning.retain"},
               {.names = "targetcpu", .hidden = true}} +
         resource_flags() + meta_flags();
}

void store_function_settings(const arguments& args, const client& node, json::object& function) {
  if (args.text("versioning") == "off")
    refuse("--versioning off is not supported: the live version is what outlasts a bad update; "
           "--retain-versions 1 keeps no other");
  args.store_flags(function);
  store_resources(args, function);
  store_meta(args, function);
  store_scale(args, function);
  // Elsewhere 1 is the default anyway.
  if (args.has("requestsperpod") && args.number("requestsperpod") == 1 &&
      (executor_of(function) != "poolmgr" || is_app(function)))
    object_at(function, {"metadata", "annotations"})[enforcement_annotation] = "strict";
  auto& spec = object_at(function, {"spec"});
  store_references(args, node, kind::secret, spec);
  store_references(args, node, kind::config_map, spec);
  store_variables(args, node, spec);
  store_invocation(args, node, spec);
}

bool changes_configuration(const arguments& args) {
  return args.has("secret") || args.has("configmap") || args.has("env-var") ||
         args.has("env-from-secret") || args.has("env-from-configmap");
}

std::string executor_of(const json::object& function) {
  const auto name =
      text_at(function, {"spec", "InvokeStrategy", "ExecutionStrategy", "ExecutorType"});
  return name.empty() ? "poolmgr" : name;
}

} // namespace troupe::cli
