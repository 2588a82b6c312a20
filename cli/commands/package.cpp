#include "base/text.hpp"
#include "cli/commands/code.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/releases.hpp"

#include <iostream>
#include <set>

namespace troupe::cli {

namespace {

constexpr const char* noun = "package";

std::function<bool(const json::value&)> orphan_test(const client& node, bool all_namespaces) {
  std::set<object_key> used;
  for (const auto& function : node.list(kind::function, all_namespaces))
    used.insert({text_at(function, {"metadata", "namespace"}),
                 text_at(function, {"spec", "package", "packageref", "name"})});
  return [used = std::move(used)](const json::value& package) {
    return !used.contains({text_at(package, {"metadata", "namespace"}), name_of(package)}) &&
           !is_version(kind::package, package.as_object());
  };
}

void create(const arguments& args) {
  if (!has_code(args))
    refuse("--code, --deploy or --src is required");
  const client node{args};
  auto name = args.text("name");
  for (const auto* flag_name : {"code", "deployarchive", "sourcearchive"})
    if (!args.has("name") && args.has(flag_name))
      name = name_after(args.text(flag_name));
  auto package = draft_package(node, name, args.text("env"));
  node.check(kind::package, package);
  packed_code{args, node}.store_in(package);
  create_object(node, kind::package, "Package", package);
  follow_build_if_asked(args, node, name);
}

void update(const arguments& args) {
  const client node{args};
  const auto name = name_of(node.get(kind::package, args.text("name")));
  guard_shared_package(args, node, name);
  (void)has_code(args);
  const packed_code code{args, node};
  std::vector<release_watch> releases;
  for (const auto& user : functions_using(node, kind::package, name))
    releases.emplace_back(node, node.get(kind::function, user));
  node.update(kind::package, name, [&](json::object& package) {
    code.store_in(package);
    if (args.has("env"))
      object_at(package, {"spec"})["environment"] =
          reference_to(node, kind::environment, args.text("env"));
  });
  say("Package '" + name + "' updated");
  follow_build_if_asked(args, node, name);
  for (const auto& release : releases)
    release.await();
}

void rebuild(const arguments& args) {
  const client node{args};
  const auto name = args.text("name");
  const auto stored = node.get(kind::package, name);
  if (!has_archive(stored, "source"))
    refuse("Package '" + name +
           "' has no source to build; give it one with 'troupe pkg update --src'");
  request_build(node, name);
  follow_build_if_asked(args, node, name);
}

void show_info(const arguments& args, const columns& layout) {
  const auto stored = client{args}.get(kind::package, args.text("name"));
  if (args.has("output"))
    return print_objects(args, stored, layout);
  say("Name:        " + name_of(stored));
  say("Environment: " + text_at(stored, {"spec", "environment", "name"}));
  say("Status:      " + text_at(stored, {"status", "buildstatus"}));
  say("Build Logs:");
  std::cout << text_at(stored, {"status", "buildlog"});
}

void show_log(const arguments& args) {
  const client node{args};
  print_build_log(node, args.text("name"), args.is_on("follow"));
  if (args.is_on("follow"))
    await_build(node, args.text("name"));
}

void list(const arguments& args, const columns& layout) {
  const client node{args};
  const auto is_orphan =
      args.is_on("orphan") ? orphan_test(node, args.is_on("all-namespaces")) : nullptr;
  list_objects_as_asked(args, node, kind::package, layout, [&](const json::value& package) {
    return (!is_orphan || is_orphan(package)) &&
           (!args.has("status") ||
            text_at(package, {"status", "buildstatus"}) == args.text("status"));
  });
}

void delete_packages(const arguments& args) {
  if (args.has("name") == args.is_on("orphan"))
    refuse("give either --name or --orphan");
  const client node{args};
  if (args.is_on("orphan")) {
    const auto packages = node.list(kind::package);
    const auto is_orphan = orphan_test(node, false);
    for (const auto& package : packages)
      if (is_orphan(package))
        delete_object(args, node, kind::package, "Package", name_of(package));
    return;
  }
  delete_unless_used(args, node, kind::package, "Package", "delete");
}

command download_command(const char* name, const std::string& part) {
  return {name,
          "Write the package's " + part + " archive",
          {name_flag(noun), {"output,o", takes::text, "A file, instead of standard output"}},
          [part](const arguments& args) {
            const client node{args};
            write_archive(node, node.get(kind::package, args.text("name")), part,
                          args.text("output"));
          }};
}

} // namespace

command package_command() {
  const columns layout{name_column(),
                       field_column("BUILD_STATUS", "status.buildstatus"),
                       field_column("ENV", "spec.environment.name"),
                       field_column("LASTUPDATEDAT", "status.lastUpdateTimestamp"),
                       ready_column(),
                       namespace_column()};
  const flag orphan{"orphan", takes::nothing, "The packages that no function uses"};
  return {
      .names = command_names_of(kind::package),
      .help = "Manage the code that functions run",
      .options = old_namespace_flag("pkgNamespace,pkgns"),
      .children = {
          {"create",
           "Create a package",
           flags{{"name", takes::text, "The package's name [made from the file's]"},
                 {.names = "env", .help = "Its environment", .required = true}} +
               code_flags() + spec_flags() + old_namespace_flag("envNamespace,envns"),
           create,
           {},
           "troupe pkg create --name shop --env python --deploy 'src/*'"},
          {"update", "Replace a package's code; its functions move over without a failed call",
           flags{name_flag(noun),
                 {"env", takes::text, "Its environment"},
                 {"force,f", takes::nothing, "Even if several functions use it"}} +
               code_flags(),
           update},
          {"info",
           "Show a package's status and build log",
           {name_flag(noun), output_flag()},
           [layout](const arguments& args) { show_info(args, layout); }},
          {"logs,log",
           "Print the log of a package's build",
           {name_flag(noun), {"follow,f", takes::nothing, "Until it ends, and fail if it does"}},
           show_log},
          {"list", "List packages",
           list_flags() +
               flags{orphan, {"status", takes::text, "Only those with this build status"}},
           [layout](const arguments& args) { list(args, layout); }},
          {"delete",
           "Delete a package",
           {{"name", takes::text, "The package's name"},
            orphan,
            ignore_not_found_flag(),
            {"force,f", takes::nothing, "Even if functions use it"}},
           delete_packages},
          download_command("getdeploy", "deployment"),
          download_command("getsrc", "source"),
          wait_command(kind::package, noun),
          {"rebuild",
           "Build a package again, though its source is the same",
           {name_flag(noun), {"wait", takes::nothing, "Follow the build, and fail if it does"}},
           rebuild}}};
}

} // namespace troupe::cli
