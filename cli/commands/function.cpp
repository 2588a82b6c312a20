#include "base/digest.hpp"
#include "base/text.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/commands/code.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/function_deletion.hpp"
#include "cli/commands/function_settings.hpp"
#include "cli/commands/route.hpp"
#include "cli/commands/shared.hpp"
#include "cli/commands/tools.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "cli/objects/functions.hpp"
#include "cli/objects/releases.hpp"
#include "resources/names.hpp"

namespace troupe::cli {

namespace {

constexpr const char* noun = "function";

flags setting_flags() {
  const std::string strategy = "spec.InvokeStrategy.ExecutionStrategy.";
  return flags{name_flag(noun), {"env", takes::text, "The environment that it runs in"}} +
         code_flags() +
         flags{{"pkgname,pkg", takes::text, "An existing package, instead of new code"},
               {"entrypoint,entry", takes::text, "What to call in the code, such as app.main", "",
                "spec.package.functionName"},

               {"concurrency,con", takes::number, "The most workers", "500", "spec.concurrency"},

               {"onceonly,yolo", takes::nothing, "A fresh worker for every call", "",
                "spec.onceOnly"},
               {"retainpods", takes::number, "Workers that are kept however idle", "",
                "spec.retainPods"},
               {"executortype", takes::text, "poolmgr, or newdeploy for workers of its own",
                "poolmgr", strategy + "ExecutorType"},
               {"streaming", takes::nothing, "Limit silence instead of the whole call's length"},
               {"streamingprotocol", takes::text, "auto, sse, chunked or websocket", "",
                "spec.streaming.protocol"},
               {"streamingidletimeout", takes::number, "Seconds that a stream may be silent [60]",
                "", "spec.streaming.idleTimeoutSeconds"},
               {"streamingmaxduration", takes::number, "Seconds that a stream may last [unlimited]",
                "", "spec.streaming.maxDurationSeconds"}} +
         app_flags() + function_flags() + old_namespace_flag("envNamespace,envns") + tool_flags();
}

void store_settings(const arguments& args, const client& node, json::object& function) {
  if (args.text("executortype") == "container" && executor_of(function) != "container")
    refuse("a container has no package; create one with 'troupe fn run-container'");
  const auto streams = args.has("streaming")
                           ? args.is_on("streaming")
                           : value_at(function, {"spec", "streaming"}).is_object();
  for (const std::string flag_name :
       {"streamingprotocol", "streamingidletimeout", "streamingmaxduration"})
    if (args.has(flag_name) && !streams)
      refuse("--" + flag_name + " needs --streaming");
  args.store_flags(function); // For the entry point.
  store_app_settings(args, function);
  store_function_settings(args, node, function);
  auto& spec = object_at(function, {"spec"});
  store_tool(args, spec);
  if (streams)
    object_at(spec, {"streaming"}).emplace("protocol", "auto");
  else
    spec.erase("streaming");
}

void point_at(json::object& function, const client& node, const std::string& package,
              const std::string& environment) {
  object_at(function, {"spec"})["environment"] = reference_to(node, kind::environment, environment);
  object_at(function, {"spec", "package"})["packageref"] = {{"namespace", node.ns()},
                                                            {"name", package}};
}

/// The environment of the package that `--pkg` names, which wins over `--env`.
std::string environment_of_package(const arguments& args, const client& node) {
  auto name =
      text_at(node.get(kind::package, args.text("pkgname")), {"spec", "environment", "name"});
  if (args.has("env") && args.text("env") != name)
    warn("--env is ignored: the package's environment is '" + name + "'");
  return name;
}

std::string new_package_name(const std::string& function) {
  // A bad name should be refused once, as the function's.
  return (is_dns_label(function) ? function.substr(0, 26) : "function") + '-' + random_uuid();
}

/// A package in a spec folder belongs to the specs.
void mark_as_made_for(const arguments& args, const client& node, json::object& package) {
  if (node.specs() == nullptr)
    object_at(package, {"metadata", "annotations"})[made_for_annotation] = args.text("name");
}

void create_package(const arguments& args, const client& node, const std::string& name,
                    const std::string& environment) {
  auto package = draft_package(node, name, environment);
  packed_code{args, node}.store_in(package);
  mark_as_made_for(args, node, package);
  create_object(node, kind::package, "Package", package);
}

void create(const arguments& args) {
  if (has_code(args) == args.has("pkgname"))
    refuse("give the function's code with one of --code, --deploy, --src and --pkg");
  if (args.has("buildcmd") && !has_code(args))
    refuse("--buildcmd belongs to the package; set it with 'troupe pkg update'");
  if (has_code(args) && !args.has("env") &&
      (args.text("handler") != "static" || args.has("sourcearchive")))
    refuse("--env is required");
  const client node{args};
  const auto name = args.text("name");
  const auto package = has_code(args) ? new_package_name(name) : args.text("pkgname");
  const auto environment = has_code(args) ? args.text("env") : environment_of_package(args, node);
  auto function = node.draft(kind::function, name);
  object_at(function, {"spec", "InvokeStrategy"})["StrategyType"] = "execution";
  point_at(function, node, package, environment);
  store_settings(args, node, function);

  // Everything is checked before anything is written, so that a refusal leaves nothing behind.
  node.check(kind::function, function);
  const auto route = draft_function_route(args, node, function);

  if (has_code(args))
    create_package(args, node, package, environment);
  create_object(node, kind::function, noun, function);
  if (route)
    create_object(node, kind::http_trigger, "trigger", *route);
  follow_build_if_asked(args, node, package);
  if (args.is_on("wait") && node.specs() == nullptr)
    await_load(node, name, "function '" + name + "'");
}

/// Creates the package and waits for its build, since calls to an unbuilt package would fail.
void prepare_package(const arguments& args, const client& node, const std::string& name,
                     const std::string& environment,
                     const std::optional<json::object>& predecessor) {
  auto package = draft_package(node, name, environment);
  if (predecessor && args.has("sourcearchive") &&
      !text_at(*predecessor, {"spec", "buildcmd"}).empty())
    object_at(package, {"spec"})["buildcmd"] = text_at(*predecessor, {"spec", "buildcmd"});
  packed_code{args, node}.store_in(package);
  mark_as_made_for(args, node, package);
  create_object(node, kind::package, "Package", package);
  try {
    if (args.has("sourcearchive"))
      await_build(node, name);
  } catch (const error& problem) {
    throw error{problem.code(), std::string{problem.what()} + "; the function is left as it was"};
  }
}

void update(const arguments& args) {
  const auto waits = !args.has("wait") || args.is_on("wait");
  const auto node = waits ? client{args} : client{args}.without_waiting();
  const auto name = args.text("name");
  const auto before = node.get(kind::function, name);
  if (executor_of(before) == "container" &&
      (has_code(args) || args.has("pkgname") || args.has("env")))
    refuse("function '" + name + "' is a container; use 'troupe fn update-container'");
  const release_watch release{node, before};
  const auto old_package = text_at(before, {"spec", "package", "packageref", "name"});
  const auto old_environment = text_at(before, {"spec", "environment", "name"});
  auto package = args.has("pkgname") ? args.text("pkgname") : old_package;
  auto environment = args.has("env") ? args.text("env") : old_environment;
  if (args.has("pkgname"))
    environment = environment_of_package(args, node);

  auto after = before;
  args.store_flags(after);
  store_app_settings(args, after);

  // New code that needs the function's other changes must arrive together with them, or the calls
  // in between would fail. Only a new package makes that one write.
  const auto changes_how_it_runs =
      environment != old_environment || changes_configuration(args) ||
      value_at(after, {"spec", "handler"}) != value_at(before, {"spec", "handler"}) ||
      args.has("run") || args.has("volume") ||
      (args.has("entrypoint") &&
       args.text("entrypoint") != text_at(before, {"spec", "package", "functionName"}));
  // Other settings could arrive apart, but one command should make one version.
  const auto stored_package = has_code(args) ? node.find(kind::package, package) : std::nullopt;
  const auto is_one_change =
      stored_package && value_at(after, {"spec"}) != value_at(before, {"spec"}) &&
      members_at(*stored_package, {"metadata", "annotations"}).contains(made_for_annotation);
  const auto needs_new_package =
      has_code(args) && !args.has("pkgname") &&
      (!stored_package || ((changes_how_it_runs || is_one_change) &&
                           functions_using(node, kind::package, package).size() == 1));
  if (needs_new_package)
    package = new_package_name(name);

  const auto change = [&](json::object& function) {
    if (package != old_package || environment != old_environment)
      point_at(function, node, package, environment);
    store_settings(args, node, function);
  };
  node.update(kind::function, name, change, true);
  if (needs_new_package) {
    prepare_package(args, node, package, environment, node.find(kind::package, old_package));
  } else if (has_code(args) || args.has("buildcmd")) {
    guard_shared_package(args, node, package, name);
    const packed_code code{args, node};
    node.update(kind::package, package, [&](json::object& stored) { code.store_in(stored); });
    say("Package '" + package + "' updated");
  }
  if (args.has("pkgname") && !has_archive(node.get(kind::package, package), "deployment"))
    await_build(node, package);
  node.update(kind::function, name, change);
  if (environment != old_environment && node.find(kind::package, package) &&
      functions_using(node, kind::package, package).size() == 1)
    node.update(kind::package, package, [&](json::object& stored) {
      object_at(stored, {"spec", "environment"})["name"] = environment;
    });
  if (!package.empty() && !needs_new_package) {
    follow_build_if_asked(args, node, package);
    if (!args.has("wait") && (args.has("sourcearchive") || args.has("buildcmd")))
      await_build(node, package);
  }
  if (waits)
    release.await();
  say("function '" + name + "' updated");
}

void print_code(const arguments& args) {
  const client node{args};
  const auto function = node.get(kind::function, args.text("name"));
  if (executor_of(function) == "container")
    refuse("function '" + name_of(function) + "' is a container, and has no package");
  if (const auto version = chosen_version(args, node, name_of(function)); !version.empty())
    return write_archive(node, node.get(kind::version, version), "code", "");
  const auto package = text_at(function, {"spec", "package", "packageref", "name"});
  write_archive(node, node.get(kind::package, package), "deployment", "");
}

/// The reason of the condition that matters most.
std::string state_of(const json::value& function) {
  const auto& ready = condition_of(function, "Ready");
  const auto& released = condition_of(function, "Released");
  if (text_at(ready, {"status"}) != "True" || text_at(released, {"status"}) == "True")
    return text_at(ready, {"reason"});
  return text_at(released, {"status"}) == "False" ? "Outdated" : text_at(released, {"reason"});
}

column names_column(std::string heading, const char* list) {
  return {std::move(heading), [list](const json::value& function) {
            std::vector<std::string> names;
            for (const auto& reference : items_at(function, {"spec", list}))
              names.push_back(text_at(reference, {"name"}));
            return join(names, ",");
          }};
}

} // namespace

command function_command() {
  const std::string strategy = "spec.InvokeStrategy.ExecutionStrategy.";
  const auto layout = columns{name_column(), field_column("ENV", "spec.environment.name"),
                              field_column("EXECUTORTYPE", strategy + "ExecutorType", "poolmgr"),
                              field_column("MINSCALE", strategy + "MinScale", "0"),
                              field_column("MAXSCALE", strategy + "MaxScale", "0")} +
                      resource_columns() +
                      columns{names_column("SECRETS", "secrets"),
                              names_column("CONFIGMAPS", "configmaps"),
                              ready_column(),
                              namespace_column(),
                              {"STATE", state_of}};
  return {.names = command_names_of(kind::function),
          .help = "Manage, call and observe functions",
          .options = old_namespace_flag("fnNamespace,fns"),
          .children = {
              {"create",
               "Create a function, and with --url or --prefix a route to it",
               setting_flags() + path_flags() + spec_flags(),
               create,
               {},
               "troupe fn create --name hello --env python --code hello.py"},
              {"update",
               "Change a function without a failed call",
               without_defaults(setting_flags()) +
                   unsupported("edit the function's file, and run 'troupe spec apply'",
                               takes::nothing, {"spec"}) +
                   flags{{"force,f", takes::nothing, "Even if other functions share its package"}},
               update,
               {},
               "troupe fn update --name hello --code hello.py"},
              {"get", "Print a function's code",
               flags{name_flag(noun)} + qualifier_flags("alias", "version"), print_code},
              show_command("getmeta", kind::function, noun, layout),
              list_command(kind::function, noun, layout),
              delete_function_command(),
              test_command(),
              logs_command(),
              pods_command(kind::function, noun),
              wait_command(kind::function, noun),
              describe_command(),
              recycle_command(),
              versions_command(),
              rollback_command(),
              publish_command(),
              collect_versions_command(),
              tools_command(),
              dead_letters_command(),
              state_command(),
              run_container_command(),
              update_container_command(),
              unsupported_command("run-local,runl",
                                  "'troupe dev' and 'troupe serve' run functions locally")}};
}

} // namespace troupe::cli
