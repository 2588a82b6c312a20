#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

constexpr const char* noun = "environment";

flags setting_flags() {
  return flags{name_flag(noun),
               {"image", takes::text,
                "The runtime; on one machine python-env, node-env, go-env or binary-env", "",
                "spec.runtime.image"},
               {"command", takes::text, "A shell line that starts your own runtime on $PORT"},
               {"poolsize", takes::number, "Generic workers to keep ready", "3", "spec.poolsize"},
               {"runtime-env", takes::texts, "A variable for the workers, as KEY=VALUE"},
               {"keeparchive", takes::nothing, "Do not unpack zips", "", "spec.keeparchive"},
               {"graceperiod,period", takes::number,
                "Seconds that a worker gets to stop (on one machine at most 5)", "360",
                "spec.terminationGracePeriod"},
               {"builder", takes::text,
                "The builder; on one machine python-builder, node-builder, go-builder or "
                "binary-builder",
                "", "spec.builder.image"},
               {"buildcmd", takes::text, "The build command [build]", "", "spec.builder.command"},
               {"builder-env", takes::texts, "A variable for builds, as KEY=VALUE"},
               {"externalnetwork", takes::nothing, "Keep Istio's proxy out of its pods", "",
                "spec.allowAccessToExternalNetwork"},
               {"imagepullsecret", takes::text, "The Secret to pull the image with, on a cluster",
                "", "spec.imagepullsecret"}} +
         resource_flags() + meta_flags();
}

/// The kubelet expands an environment's variables and command, and one machine does not.
std::string as_stored(const client& node, const std::string& value) {
  return node.specs() == nullptr && node.can().run_pods ? with_dollars_kept(value) : value;
}

void store_variables(const arguments& args, const client& node, const std::string& flag_name,
                     json::object& container) {
  auto variables = items_at(container, {"env"});
  for (const auto& pair : args.pairs(flag_name)) {
    auto* known = std::find_if(variables.begin(), variables.end(), [&](const auto& one) {
      return text_at(one, {"name"}) == pair.first;
    });
    (known != variables.end() ? *known : variables.emplace_back(nullptr)) =
        json::object{{"name", pair.first}, {"value", as_stored(node, pair.second)}};
  }
  container["env"] = std::move(variables);
}

void store_settings(const arguments& args, const client& node, json::object& env) {
  args.store_flags(env);
  store_resources(args, env);
  store_meta(args, env);
  const auto container = [&](const char* part, const std::string& name) -> json::object& {
    auto& found = object_at(env, {"spec", part, "container"});
    found.emplace("name", name);
    return found;
  };
  if (args.has("runtime-env"))
    store_variables(args, node, "runtime-env", container("runtime", args.text("name")));
  if (args.has("builder-env"))
    store_variables(args, node, "builder-env", container("builder", "builder"));
  if (args.has("command")) {
    auto& runtime = container("runtime", args.text("name"));
    runtime.erase("args");
    runtime["command"] = args.text("command").empty()
                             ? json::array{}
                             : json::array{"/bin/sh", "-c", as_stored(node, args.text("command"))};
  }
  if (args.has("builder"))
    object_at(env, {"spec", "builder"}).emplace("command", "build");
  if (args.has("poolsize") && args.number("poolsize") != 3 &&
      number_at(env, {"spec", "version"}) < 3)
    warn("--poolsize takes effect only with --version 3; older versions keep 3 workers");
}

void create(const arguments& args) {
  if (!args.has("image") && !args.has("command"))
    refuse("--image is required, unless --command starts a runtime of your own");
  const client node{args};
  auto env = node.draft(kind::environment, args.text("name"));
  store_settings(args, node, env);
  create_object(node, kind::environment, noun, env);
}

void update(const arguments& args) {
  const client node{args};
  node.update(kind::environment, args.text("name"),
              [&](json::object& env) { store_settings(args, node, env); });
  say("environment '" + args.text("name") + "' updated");
}

void delete_environment(const arguments& args) {
  delete_unless_used(args, client{args}, kind::environment, noun, "delete");
}

} // namespace

command environment_command() {
  const auto layout =
      columns{name_column(), field_column("IMAGE", "spec.runtime.image"),
              field_column("BUILDER_IMAGE", "spec.builder.image"),
              field_column("POOLSIZE", "spec.poolsize", "0")} +
      resource_columns() +
      columns{field_column("EXTNET", "spec.allowAccessToExternalNetwork", "false"),
              field_column("GRACETIME", "spec.terminationGracePeriod", "0"), namespace_column()};
  const flags only_at_creation{{"version", takes::number,
                                "Runtime protocol: 1, 2, or 3 for --poolsize", "3",
                                "spec.version"}};
  return {.names = command_names_of(kind::environment),
          .help = "Manage the runtimes that functions run in",
          .options = old_namespace_flag("envNamespace,envns"),
          .children = {{"create",
                        "Create an environment",
                        setting_flags() + only_at_creation + spec_flags(),
                        create,
                        {},
                        "troupe env create --name python --image ghcr.io/fission/python-env"},
                       {"update",
                        "Change an environment; its functions move over without a failed call",
                        without_defaults(setting_flags()), update},
                       show_command("get", kind::environment, noun, layout),
                       list_command(kind::environment, noun, layout),
                       {"delete",
                        "Delete an environment",
                        {name_flag(noun),
                         ignore_not_found_flag(),
                         {"force,f", takes::nothing, "Even if functions use it"}},
                        delete_environment},
                       pods_command(kind::environment, noun)}};
}

} // namespace troupe::cli
