#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/releases.hpp"

namespace troupe::cli {

namespace {

constexpr const char* noun = "alias";

flags pointing_flags() {
  return {{"version", takes::text, "The version that it names"},
          {"package-digest", takes::text, "Instead, the newest version with this code"},
          {"weight", takes::number, "The percentage of calls for that version"},
          {"secondary-version", takes::text, "The version that gets the other calls"},
          {"wait", takes::nothing, "Wait for a version that does not exist yet"},
          {"timeout", takes::text, "How long to wait", "60s"}};
}

flag owner_flag() {
  return {"function", takes::text, "Its function, if several have an alias of that name"};
}

void store_target(const arguments& args, const client& node, json::object& alias) {
  auto& spec = object_at(alias, {"spec"});
  const auto store_version = [&](const std::string& flag_name, const char* field) {
    const auto name = full_version_name(text_at(spec, {"functionName"}), args.text(flag_name));
    if (node.specs() == nullptr)
      (void)node.get(kind::version, name);
    spec[field] = name;
  };
  if (args.has("version") && args.has("package-digest"))
    refuse("give either --version or --package-digest, not both");
  if (args.has("version")) {
    spec.erase("packageDigest");
    store_version("version", "version");
  } else if (args.has("package-digest")) {
    spec.erase("version");
    spec["packageDigest"] = args.text("package-digest");
  }
  if (args.is_on("clear-weight")) {
    spec.erase("weight");
    spec.erase("secondaryVersion");
  }
  if (args.has("weight"))
    spec["weight"] = args.number("weight");
  if (args.has("secondary-version"))
    store_version("secondary-version", "secondaryVersion");
}

void create(const arguments& args) {
  const client node{args};
  const auto function = args.text("function");
  if (node.specs() == nullptr && find_alias(node, args.text("name"), function))
    refuse("function '" + function +
           "' has that alias already; move it with 'troupe alias update'");
  // The function's name is part of the object's, so that every function can have a `prod`.
  auto alias = node.draft(kind::alias, function + '.' + args.text("name"));
  object_at(alias, {"spec"})["functionName"] = function;
  store_target(args, node, alias);
  create_object(node, kind::alias, noun, alias);
  if (node.specs() == nullptr)
    confirm_alias(args, node, name_of(alias));
}

void update(const arguments& args) {
  const client node{args};
  const auto name = name_of(get_alias(node, args.text("name"), args.text("function")));
  node.update(kind::alias, name, [&](json::object& alias) { store_target(args, node, alias); });
  say("alias '" + name + "' updated");
  confirm_alias(args, node, name);
}

void remove(const arguments& args) {
  const client node{args};
  const auto alias = find_alias(node, args.text("name"), args.text("function"));
  delete_object(args, node, kind::alias, noun,
                alias ? name_of(*alias) : args.text("function") + '.' + args.text("name"));
}

} // namespace

void confirm_alias(const arguments& args, const client& node, const std::string& name) {
  const json::value alias = node.get(kind::alias, name);
  const auto& resolved = condition_of(alias, "Resolved");
  const auto reason = text_at(resolved, {"reason"});
  const auto problem = "the alias has not moved: " + text_at(resolved, {"message"});
  if (reason == "VersionFailed")
    refuse(problem);
  if (args.is_on("wait"))
    await_condition(args, kind::alias, name, "Resolved");
  else if (text_at(resolved, {"status"}) == "False")
    warn(problem);
}

command alias_command() {
  const columns layout{
      name_column(),
      field_column("FUNCTION", "spec.functionName"),
      field_column("VERSION", "status.resolvedVersion"),
      field_column("WEIGHT", "spec.weight", "100"),
      field_column("SECONDARY", "spec.secondaryVersion"),
      {"STATE", [](const auto& one) { return text_at(condition_of(one, "Resolved"), {"reason"}); }},
      namespace_column()};
  const flag function{.names = "function", .help = "Its function", .required = true};
  const auto show = [layout](const arguments& args) {
    print_objects(args, get_alias(client{args}, args.text("name"), args.text("function")), layout);
  };
  const auto list = [layout](const arguments& args) {
    list_objects_as_asked(args, client{args}, kind::alias, layout, [&](const json::value& one) {
      return !args.has("function") ||
             text_at(one, {"spec", "functionName"}) == args.text("function");
    });
  };
  const auto wait = [](const arguments& args) {
    await_condition(args, kind::alias,
                    name_of(get_alias(client{args}, args.text("name"), args.text("function"))),
                    "Resolved");
  };
  return {
      .names = command_names_of(kind::alias),
      .help = "Give a function's version a name that triggers can call",
      .options = old_namespace_flag("fnNamespace,fns"),
      .children = {
          {"create",
           "Create an alias",
           flags{name_flag(noun), function} + pointing_flags() + spec_flags(),
           create,
           {},
           "troupe alias create --name prod --function orders --version orders-v3"},
          {"update", "Move an alias, or split its calls",
           flags{name_flag(noun), owner_flag(), {"clear-weight", takes::nothing, "End the split"}} +
               pointing_flags(),
           update},
          {"get", "Show one alias", {name_flag(noun), owner_flag(), output_flag()}, show},
          {"list", "List aliases",
           list_flags() + flags{{"function", takes::text, "Only those of this function"}}, list},
          {"delete",
           "Delete an alias",
           {name_flag(noun), owner_flag(), ignore_not_found_flag()},
           remove},
          {"wait",
           "Wait until a condition of the alias holds",
           {name_flag(noun),
            owner_flag(),
            {"for", takes::text, "condition=TYPE, condition=TYPE=False, or delete",
             "condition=Resolved"},
            {"timeout", takes::text, "How long to wait", "60s"}},
           wait}}};
}

} // namespace troupe::cli
