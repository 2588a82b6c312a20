// `fn versions`, `fn publish`, `fn gc-versions` and `fn rollback`.
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/releases.hpp"
#include "cli/specs/folder.hpp"

#include <ranges>
#include <set>

namespace troupe::cli {

namespace {

json::array versions_of(const client& node, const std::string& function) {
  return items_at(node.fetch({.target = admin_path_of(node, function, "versions")}), {"versions"});
}

std::string what_changed(const json::value& version) {
  if (const auto origin = text_at(version, {"rollbackOf"}); !origin.empty())
    return "rollback to " + origin;
  return number_at(version, {"sequence"}) == 1 ? "created" : listed(items_at(version, {"changes"}));
}

void list_versions(const arguments& args) {
  const auto versions = versions_of(client{args}, args.text("name"));
  if (print_document(args, versions))
    return;
  columns layout{field_column("NAME", "name"),
                 field_column("PUBLISHED", "time"),
                 field_column("STATE", "state"),
                 {"CHANGES", what_changed},
                 {"ALIASES", [](const auto& one) { return listed(items_at(one, {"aliases"})); }}};
  if (args.text("output") == "wide")
    layout.push_back(field_column("DIGEST", "packageDigest"));
  layout.push_back({"NOTE", [](const json::value& one) {
                      const auto message = text_at(one, {"message"});
                      return message.empty() ? text_at(one, {"description"}) : message;
                    }});
  print_table(versions, layout);
}

/// Every change is a version already, so this only marks the newest.
void publish(const arguments& args) {
  const client node{args};
  const auto function = node.get(kind::function, args.text("name"));
  const release_watch release{node, function};
  const auto deadline = steady_clock::now() + args.length_of_time("timeout");
  const auto check = [&] {
    if (steady_clock::now() > deadline)
      refuse("function '" + name_of(function) + "' is not live after " + args.text("timeout"));
  };
  if (const auto package = text_at(function, {"spec", "package", "packageref", "name"});
      !package.empty())
    await_build(
        node, package, args.is_on("wait") ? interruption{check} : [&] {
          refuse("Package '" + package + "' is being built; pass --wait");
        });
  release.await(check);
  const auto versions = versions_of(node, name_of(function));
  if (versions.empty())
    refuse("function '" + name_of(function) + "' has no code yet; see 'troupe fn describe'");
  const auto name = text_at(versions.front(), {"name"});
  auto was_published = false;
  edit_record(node, kind::version, name, [&](release_record& record, json::object& stored) {
    was_published = std::exchange(record.is_published, true);
    if (args.has("description"))
      object_at(stored, {"metadata", "annotations"})[description_annotation] =
          args.text("description");
  });
  if (args.text("output") == "name")
    say(name);
  else if (!print_document(args, node.get(kind::version, name)))
    say((was_published ? "unchanged " : "created ") + name);
}

/// With its package, if that was made for the function and no function uses it any more.
void remove_version(const client& node, const std::string& name) {
  const auto version = node.get(kind::version, name);
  const auto package = text_at(version, {"spec", "snapshot", "package", "packageref", "name"});
  node.remove(kind::version, name);
  if (const auto code = package.empty() ? std::nullopt : node.find(kind::package, package);
      code && members_at(*code, {"metadata", "annotations"}).contains(made_for_annotation) &&
      functions_using(node, kind::package, package).empty())
    node.remove(kind::package, package);
}

void collect(const arguments& args) {
  const client node{args};
  const auto name = args.text("name");
  auto kept = number_at(node.get(kind::function, name), {"spec", "versioning", "retain"});
  kept = args.has("keep") ? args.number("keep", 1) : kept > 0 ? kept : version_policy{}.retained;
  const auto versions = versions_of(node, name);
  std::set<std::string> remembered;
  for (const auto& alias : node.list(kind::alias))
    for (const auto& left : items_at(alias, {"status", "history"}))
      remembered.insert(text_at(left, {"version"}));
  std::int64_t deleted = 0;
  for (const auto& one : std::views::drop(versions, kept)) {
    if (value_at(one, {"isInUse"}) == true || remembered.contains(text_at(one, {"name"})))
      continue;
    remove_version(node, text_at(one, {"name"}));
    ++deleted;
  }
  say(counted(deleted, "version") + " deleted");
}

/// The last version that the alias has left and that is older, so a second rollback goes on back.
std::string earlier_version(const json::object& alias) {
  const auto sequence_of = [](const std::string& name) {
    return parse_integer<std::int64_t>(name.substr(name.rfind('v') + 1)).value_or(0);
  };
  auto current = text_at(alias, {"status", "resolvedVersion"});
  if (!text_at(alias, {"spec", "secondaryVersion"}).empty() && !current.empty())
    return current; // Ending the split is the first step back.
  for (const auto& left : std::views::reverse(items_at(alias, {"status", "history"})))
    if (auto name = text_at(left, {"version"}); sequence_of(name) < sequence_of(current))
      return name;
  refuse("the alias '" + name_of(alias) + "' has been at no earlier version; name one with --to");
}

void roll_back_alias(const arguments& args, const client& node, const std::string& function) {
  const auto alias = get_alias(node, args.text("alias"), function);
  if (members_at(alias, {"metadata", "annotations"}).contains(owner_annotation) &&
      !args.is_on("detach"))
    refuse("the alias belongs to specs, whose next apply would move it back; change it there, or "
           "pass --detach");
  const auto target =
      args.has("to") ? full_version_name(function, args.text("to")) : earlier_version(alias);
  (void)node.get(kind::version, target);
  node.update(kind::alias, name_of(alias), [&](json::object& stored) {
    stored["spec"] = {{"functionName", function}, {"version", target}};
    for (const std::string_view key : {owner_annotation, std::string_view{"fission-name"}})
      if (members_at(stored, {"metadata", "annotations"}).contains(key))
        object_at(stored, {"metadata", "annotations"}).erase(key);
  });
  confirm_alias(args, node, name_of(alias));
  say("alias '" + args.text("alias") + "' rolled back to " + target);
}

void roll_back(const arguments& args) {
  const client node{args};
  const auto function = node.get(kind::function, args.text("name"));
  const auto name = name_of(function);
  if (args.has("alias"))
    return roll_back_alias(args, node, name);
  if (args.is_on("detach"))
    refuse("--detach needs --alias");
  const release_watch release{node, function};
  const auto answer = node.fetch(
      {"POST", admin_path_of(node, name, "rollback?to=" + percent_encode(args.text("to")))});
  if (const auto warning = text_at(answer, {"warning"}); !warning.empty())
    warn(warning);
  const auto deadline =
      args.has("timeout") ? steady_clock::now() + args.length_of_time("timeout") : never;
  release.await([&] {
    if (steady_clock::now() > deadline)
      refuse("the rollback is not live after " + args.text("timeout") + ", and goes on");
  });
  say("function '" + name + "' rolled back to " + text_at(answer, {"to"}));
}

} // namespace

command versions_command() {
  return {"versions",
          "List a function's versions, and what each changed",
          {name_flag("function"), output_flag()},
          list_versions};
}

command publish_command() {
  return {"publish",
          "Mark the newest version as one to keep",
          {name_flag("function"),
           {"description", takes::text, "A note for 'fn versions'"},
           {"wait", takes::nothing, "Wait for a build that is under way"},
           {"timeout", takes::text, "How long to wait", "10m"},
           {"output,o", takes::text, "name, json or yaml"}},
          publish};
}

command collect_versions_command() {
  return {"gc-versions",
          "Delete old versions that nothing names",
          {name_flag("function"), {"keep", takes::number, "How many of the newest to keep"}},
          collect};
}

command rollback_command() {
  return {"rollback",
          "Go back to an earlier version, without a build",
          {name_flag("function"),
           {"to", takes::text, "The version [the one before]"},
           {"alias", takes::text, "Move this alias, and leave the function as it is"},
           {"detach", takes::nothing, "Take the alias away from its specs"},
           {"wait", takes::nothing, "Wait until it has taken effect, which is the default"},
           {"timeout", takes::text, "How long to wait, as in 60s"}},
          roll_back,
          {},
          "troupe fn rollback --name orders"};
}

} // namespace troupe::cli
