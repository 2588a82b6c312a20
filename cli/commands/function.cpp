#include "cli/commands/code.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/function_settings.hpp"
#include "cli/commands/route.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "messages/digest.hpp"
#include "messages/names.hpp"
#include "messages/text.hpp"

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
         function_flags() + old_namespace_flag("envNamespace,envns") +
         unsupported("there are no MCP tools", takes::nothing, {"expose-as-mcp"}) +
         unsupported("there are no MCP tools", takes::text,
                     {"tool-description", "tool-input-schema", "tool-name"});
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
  store_function_settings(args, node, function);
  auto& spec = object_at(function, {"spec"});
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

void create_package(const arguments& args, const client& node, const std::string& name,
                    const std::string& environment) {
  auto package = draft_package(node, name, environment);
  packed_code{args, node}.store_in(package);
  create_object(node, kind::package, "Package", package);
}

void create(const arguments& args) {
  if (has_code(args) == args.has("pkgname"))
    refuse("give the function's code with one of --code, --deploy, --src and --pkg");
  if (args.has("buildcmd") && !has_code(args))
    refuse("--buildcmd belongs to the package; set it with 'troupe pkg update'");
  if (has_code(args) && !args.has("env"))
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
  const auto route = draft_function_route(args, node, name);

  if (has_code(args))
    create_package(args, node, package, environment);
  create_object(node, kind::function, noun, function);
  if (route)
    create_object(node, kind::http_trigger, "trigger", *route);
  attend_build(args, node, package);
}

/// Until it is built, the function's calls would fail.
void prepare_package(const arguments& args, const client& node, const std::string& name,
                     const std::string& environment,
                     const std::optional<json::object>& predecessor) {
  auto package = draft_package(node, name, environment);
  if (predecessor && args.has("sourcearchive") &&
      !text_at(*predecessor, {"spec", "buildcmd"}).empty())
    object_at(package, {"spec"})["buildcmd"] = text_at(*predecessor, {"spec", "buildcmd"});
  packed_code{args, node}.store_in(package);
  create_object(node, kind::package, "Package", package);
  try {
    if (args.has("sourcearchive"))
      await_build(node, name);
  } catch (const error& problem) {
    throw error{problem.code(), std::string{problem.what()} + "; the function is left as it was"};
  }
}

void update(const arguments& args) {
  const client node{args};
  const auto name = args.text("name");
  const auto before = node.get(kind::function, name);
  if (executor_of(before) == "container" &&
      (has_code(args) || args.has("pkgname") || args.has("env")))
    refuse("function '" + name + "' is a container; use 'troupe fn update-container'");
  const auto old_package = text_at(before, {"spec", "package", "packageref", "name"});
  const auto old_environment = text_at(before, {"spec", "environment", "name"});
  auto package = args.has("pkgname") ? args.text("pkgname") : old_package;
  auto environment = args.has("env") ? args.text("env") : old_environment;
  if (args.has("pkgname"))
    environment = environment_of_package(args, node);

  // New code that needs the function's other changes must arrive together with them, or the calls
  // in between would fail. Only a new package makes that one write.
  const auto changes_how_it_runs =
      environment != old_environment || changes_configuration(args) ||
      (args.has("entrypoint") &&
       args.text("entrypoint") != text_at(before, {"spec", "package", "functionName"}));
  const auto needs_new_package =
      has_code(args) && !args.has("pkgname") &&
      (!node.find(kind::package, package) ||
       (changes_how_it_runs && functions_using(node, kind::package, package).size() == 1));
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
  say("function '" + name + "' updated");
  if (!package.empty() && !needs_new_package)
    attend_build(args, node, package);
}

void print_code(const arguments& args) {
  const client node{args};
  const auto function = node.get(kind::function, args.text("name"));
  if (executor_of(function) == "container")
    refuse("function '" + name_of(function) + "' is a container, and has no package");
  const auto package = text_at(function, {"spec", "package", "packageref", "name"});
  write_archive(node, node.get(kind::package, package), "deployment", "");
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
  const auto layout =
      columns{name_column(), field_column("ENV", "spec.environment.name"),
              field_column("EXECUTORTYPE", strategy + "ExecutorType", "poolmgr"),
              field_column("MINSCALE", strategy + "MinScale", "0"),
              field_column("MAXSCALE", strategy + "MaxScale", "0")} +
      resource_columns() +
      columns{names_column("SECRETS", "secrets"), names_column("CONFIGMAPS", "configmaps"),
              ready_column(), namespace_column()};
  return {
      .names = command_names_of(kind::function),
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
               unsupported("edit the function's file, and run 'troupe spec apply'", takes::nothing,
                           {"spec"}) +
               flags{{"force,f", takes::nothing, "Even if other functions share its package"}},
           update,
           {},
           "troupe fn update --name hello --code hello.py"},
          {"get", "Print a function's code", {name_flag(noun)}, print_code},
          show_command("getmeta", kind::function, noun, layout),
          list_command(kind::function, noun, layout),
          {"delete",
           "Delete a function; its package stays",
           {name_flag(noun), ignore_not_found_flag()},
           [](const arguments& args) {
             delete_object(args, client{args}, kind::function, noun, args.text("name"));
           }},
          test_command(),
          logs_command(),
          pods_command(kind::function, noun),
          wait_command(kind::function, noun),
          describe_command(),
          recycle_command(),
          unsupported_command("tools", "there are no MCP tools"),
          run_container_command(),
          update_container_command(),
          unsupported_command("run-local,runl", "'troupe serve' already runs functions locally")}};
}

} // namespace troupe::cli
