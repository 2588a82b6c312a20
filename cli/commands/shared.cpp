#include "cli/commands/shared.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/objects/references.hpp"
#include "resources/quantity.hpp"
#include "resources/versions.hpp"

#include <fmt/core.h>
#include <fmt/format.h>
#include <re2/re2.h>

namespace troupe::cli {

namespace {

std::string quantity_text(const json::value& quantity) {
  return quantity.is_string() ? text_at(quantity, {}) : to_compact_json(quantity);
}

/// Zero for anything but a quantity.
double amount_of(const json::value& quantity) {
  return parse_quantity(quantity_text(quantity)).value_or(0);
}

std::vector<std::string> names_using(const client& node, kind user, kind what,
                                     const std::string& name) {
  std::vector<std::string> names;
  for (const auto& object : node.list(user))
    if (references_of(user, members_at(object, {})).contains({what, name}))
      names.push_back(name_of(object));
  return names;
}

bool has_version_using(const client& node, const std::string& function, kind what,
                       const std::string& name) {
  if (!node.knows(kind::version))
    return false;
  return std::ranges::any_of(
      node.list(kind::version, false, std::string{function_name_label} + '=' + function),
      [&](const json::value& version) {
        return references_of(kind::function, {{"spec", value_at(version, {"spec", "snapshot"})}})
            .contains({what, name});
      });
}

/// The objects that refer to `name`: functions by name alone, and others with their kind.
std::vector<std::string> users_of(const client& node, kind what, const std::string& name) {
  auto users = names_using(node, kind::function, what, name);
  // A function whose update has failed still runs with what its live version names.
  // A version has its own code, so it needs no package.
  for (const auto& function : what == kind::package ? json::array{} : node.list(kind::function))
    if (const auto name_of_user = name_of(function);
        text_at(condition_of(function, "Released"), {"status"}) != "True" &&
        std::ranges::count(users, name_of_user) == 0 &&
        has_version_using(node, name_of_user, what, name))
      users.push_back(name_of_user);
  if (!info_of(what).has_status())
    for (const auto user : {kind::environment, kind::queue_trigger})
      for (const auto& found : names_using(node, user, what, name))
        users.push_back(noun_of(user) + ' ' + found);
  return users;
}

} // namespace

std::string command_names_of(kind what) {
  return std::string{info_of(what).commands};
}

std::optional<kind> kind_of_command(std::string_view name) {
  for (const auto& info : all_kinds())
    if (is_one_of(command_names_of(info.id), name))
      return info.id;
  return std::nullopt;
}

flag name_flag(const std::string& noun) {
  return {.names = "name", .help = "The " + noun + "'s name", .required = true};
}

flags list_flags() {
  return {output_flag(), {"all-namespaces,A", takes::nothing, "List every namespace"}};
}

flag ignore_not_found_flag() {
  return {"ignorenotfound", takes::nothing, "Succeed even if it does not exist"};
}

flags meta_flags() {
  return {{"labels", takes::text, "Labels, as a=b,c=d"},
          {"annotation", takes::texts, "An annotation, as KEY=VALUE"}};
}

void store_labels(const arguments& args, const std::string& name, json::object& labels) {
  for (const auto& label : comma_separated(args, name)) {
    const auto equals = label.find('=');
    if (equals == std::string::npos)
      refuse(std::string{"--"}.append(name).append(" takes KEY=VALUE pairs between commas, not '") +
             label + "'");
    labels[label.substr(0, equals)] = label.substr(equals + 1);
  }
}

void store_meta(const arguments& args, json::object& object) {
  if (!comma_separated(args, "labels").empty())
    store_labels(args, "labels", object_at(object, {"metadata", "labels"}));
  for (const auto& [key, value] : args.pairs("annotation"))
    object_at(object, {"metadata", "annotations"})[key] = value;
}

flags resource_flags() {
  return {{"mincpu", takes::number, "CPU request in millicores, on a cluster"},
          {"maxcpu", takes::number, "CPU limit in millicores, on a cluster"},
          {"minmemory", takes::number, "Memory request in MiB"},
          {"maxmemory", takes::number, "Memory limit in MiB"}};
}

void store_resources(const arguments& args, json::object& object) {
  for (const auto& [resource, unit] :
       {std::pair<std::string, const char*>{"cpu", "m"}, {"memory", "Mi"}}) {
    const auto min = "min" + resource;
    const auto max = "max" + resource;
    if (args.has(min) && args.has(max) && args.number(max) < args.number(min))
      refuse(std::string{"--"}.append(max).append(" must not be below --").append(min));
    if (args.has(min))
      object_at(object, {"spec", "resources", "requests"})[resource] =
          std::to_string(args.number(min)) + unit;
    const auto has_limit = !value_at(object, {"spec", "resources", "limits", resource}).is_null();
    if (args.has(max) || (args.has(min) && !has_limit))
      object_at(object, {"spec", "resources", "limits"})[resource] =
          std::to_string(args.number(args.has(max) ? max : min)) + unit;
    // One flag alone must fit the stored value of the other. A limit of zero is none.
    const auto& request = value_at(object, {"spec", "resources", "requests", resource});
    const auto& limit = value_at(object, {"spec", "resources", "limits", resource});
    if ((args.has(min) || args.has(max)) && amount_of(limit) > 0 &&
        amount_of(limit) < amount_of(request))
      refuse(fmt::format("--{} ({}) must not be below --{} ({}); give both", max,
                         quantity_text(limit), min, quantity_text(request)));
  }
}

columns resource_columns() {
  return {field_column("MINCPU", "spec.resources.requests.cpu", "0"),
          field_column("MAXCPU", "spec.resources.limits.cpu", "0"),
          field_column("MINMEMORY", "spec.resources.requests.memory", "0"),
          field_column("MAXMEMORY", "spec.resources.limits.memory", "0")};
}

flags spec_flags() {
  return {{"spec", takes::nothing, "Write a spec file instead"},
          {"dry", takes::nothing, "Print the spec instead"},
          {"specdir", takes::text, "The folder for --spec", "specs"}};
}

columns operator+(columns first, const columns& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

column name_column() {
  return field_column("NAME", "metadata.name");
}

column namespace_column() {
  return field_column("NAMESPACE", "metadata.namespace");
}

void list_objects_as_asked(const arguments& args, const client& node, kind what,
                           const columns& layout,
                           const std::function<bool(const json::value&)>& keep) {
  json::array kept;
  for (auto& object : node.list(what, args.is_on("all-namespaces")))
    if (!keep || keep(object))
      kept.push_back(std::move(object));
  print_objects(args, kept, layout);
}

command list_command(kind what, const std::string& noun, const columns& layout) {
  return {"list", "List " + noun + "s", list_flags(),
          [=](const arguments& args) { list_objects_as_asked(args, client{args}, what, layout); }};
}

command show_command(const std::string& names, kind what, const std::string& noun,
                     const columns& layout) {
  return {names, "Show one " + noun, {name_flag(noun), output_flag()}, [=](const arguments& args) {
            print_objects(args, client{args}.get(what, args.text("name")), layout);
          }};
}

flag by_function_flag() {
  return {"function", takes::text, "The triggers that call this function"};
}

bool calls(const json::value& trigger, const std::string& function) {
  if (function.empty())
    refuse("--function is empty");
  return text_at(trigger, {"spec", "functionref", "name"}) == function ||
         members_at(trigger, {"spec", "functionref", "functionweights"}).contains(function);
}

command delete_trigger_command(kind what) {
  return {
      "delete",
      "Delete a trigger",
      {{"name", takes::text, "The trigger's name"}, by_function_flag(), ignore_not_found_flag()},
      [what](const arguments& args) {
        if (args.has("name") == args.has("function"))
          refuse("give either --name or --function");
        const client node{args};
        if (args.has("name"))
          return delete_object(args, node, what, "trigger", args.text("name"));
        for (const auto& trigger : node.list(what))
          if (calls(trigger, args.text("function")))
            delete_object(args, node, what, "trigger", name_of(trigger));
      }};
}

json::object reference_to(const client& node, kind what, const std::string& name) {
  if (node.specs() == nullptr && !name.empty() && !node.find(what, name))
    warn(std::string{info_of(what).name} + " '" + name + "' does not exist in namespace " +
         node.ns() + "; this version of the function cannot run until it does");
  return {{"namespace", node.ns()}, {"name", name}};
}

void create_object(const client& node, kind what, const std::string& noun,
                   const json::object& object) {
  node.create(what, object);
  if (node.specs() == nullptr)
    say(noun + " '" + name_of(object) + "' created");
}

void delete_object(const arguments& args, const client& node, kind what, const std::string& noun,
                   const std::string& name) {
  try {
    node.remove(what, name);
    say(noun + " '" + name + "' deleted");
  } catch (const error& problem) {
    if (problem.code() != errc::not_found || !args.is_on("ignorenotfound"))
      throw;
  }
}

void delete_unless_used(const arguments& args, const client& node, kind what,
                        const std::string& noun, const std::string& remedy) {
  const auto name = args.text("name");
  if (!args.is_on("force") && node.find(what, name))
    if (const auto users = users_of(node, what, name); !users.empty())
      refuse(noun + " '" + name + "' is used by " + join(users, ", ") + "; " + remedy +
             " those first, or pass --force");
  delete_object(args, node, what, noun, name);
}

std::vector<std::string> functions_using(const client& node, kind what, const std::string& name) {
  return names_using(node, kind::function, what, name);
}

json::array fetch_pages(const arguments& args, const client& node, const std::string& target,
                        std::string_view list_name) {
  constexpr std::int64_t max_page = 1000;
  const auto limit = args.number("limit", 1);
  json::array entries;
  std::string token;
  do {
    const auto page =
        node.fetch({.target = target + "&token=" + percent_encode(token) + "&limit=" +
                              std::to_string(std::min(limit - std::ssize(entries), max_page))});
    std::ranges::copy(items_at(page, {list_name}), std::back_inserter(entries));
    token = text_at(page, {"nextToken"});
  } while (!token.empty() && std::ssize(entries) < limit);
  if (!token.empty())
    warn("there are more; raise --limit");
  return entries;
}

std::vector<std::string> comma_separated(const arguments& args, const std::string& name) {
  std::vector<std::string> values;
  for (const auto& given : args.texts(name))
    for (const auto value : split(given, ','))
      if (!trim(value).empty())
        values.emplace_back(trim(value));
  return values;
}

std::string with_dollars_kept(std::string value) {
  static const RE2 dollars{R"((\${2,})([^($]|$))"};
  RE2::GlobalReplace(&value, dollars, R"(\1\1\2)");
  return value;
}

} // namespace troupe::cli
