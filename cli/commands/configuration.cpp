// `troupe secret` and `troupe configmap`.

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/files/env_file.hpp"
#include "cli/objects/references.hpp"
#include "resources/resources.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <iostream>

namespace troupe::cli {

namespace {

constexpr std::size_t max_value_bytes = 1U << 20U;

std::string noun_for(kind what) {
  return what == kind::secret ? "secret" : "configmap";
}

std::string read_value(const std::string& path) {
  const auto file = path == "-" ? file_descriptor{dup(STDIN_FILENO)} : open_file(path, O_RDONLY);
  std::string value;
  while (read_piece(file, value))
    if (value.size() > max_value_bytes)
      refuse(path + " exceeds 1 MiB, the limit of a secret or config map; put it in a package");
  return value;
}

string_map given_values(const arguments& args) {
  string_map values;
  const auto add = [&](const std::string& key, std::string value) {
    if (!values.emplace(key, std::move(value)).second)
      refuse("the key '" + key + "' is given twice");
  };
  for (const auto& literal : args.texts("from-literal")) {
    const auto equals = literal.find('=');
    if (equals == 0 || equals == std::string::npos)
      refuse("--from-literal takes KEY=VALUE"); // What was given may be the secret itself.
    add(literal.substr(0, equals), literal.substr(equals + 1));
  }
  for (const auto& given : args.texts("from-file")) {
    const auto equals = fs::exists(given) ? std::string::npos : given.find('=');
    if (equals != std::string::npos && !given.ends_with("=-") &&
        !fs::exists(given.substr(equals + 1)))
      refuse("there is no file for the key '" + given.substr(0, equals) +
             "'; a value takes --from-literal");
    if (equals != std::string::npos)
      add(given.substr(0, equals), read_value(given.substr(equals + 1)));
    else if (given == "-")
      refuse("standard input needs a key, as in --from-file KEY=-");
    else if (!fs::is_directory(given))
      add(fs::path{given}.filename(), read_value(given));
    else
      for (const auto& entry : fs::directory_iterator{given})
        if (entry.is_regular_file())
          add(entry.path().filename(), read_value(entry.path()));
  }
  for (const auto& file : args.texts("from-env-file"))
    for (auto& [key, value] : read_env_file(file))
      add(key, std::move(value));
  return values;
}

string_map values_in(kind what, const json::value& object) {
  return parse_as<file_set>(what, json::serialize(object)).spec.files;
}

void store_values(kind what, const string_map& values, json::object& object) {
  object.erase("data");
  object.erase("binaryData");
  for (const auto& [key, value] : values) {
    if (what == kind::config_map && valid_utf8(value) == value)
      object_at(object, {"data"})[key] = value;
    else
      object_at(object, {what == kind::secret ? "data" : "binaryData"})[key] = base64_encode(value);
  }
}

void create(const arguments& args, kind what) {
  const auto values = given_values(args);
  const client node{args};
  auto object = node.draft(what, args.text("name"));
  store_meta(args, object);
  if (node.can().hold_foreign_objects)
    object_at(object, {"metadata", "labels"})[managed_label] = "true";
  store_values(what, values, object);
  create_object(node, what, noun_for(what), object);
}

void update(const arguments& args, kind what) {
  const auto changes = given_values(args);
  const auto name = args.text("name");
  client{args}.update(what, name, [&](json::object& object) {
    auto values = values_in(what, object);
    for (const auto& key : args.texts("remove"))
      if (values.erase(key) == 0)
        refuse((noun_for(what) + " '").append(name).append("' has no key '").append(key) + "'");
    for (const auto& [key, value] : changes)
      values[key] = value;
    store_meta(args, object);
    store_values(what, values, object);
  });
  say(noun_for(what) + " '" + name + "' updated");
}

/// Replaces a secret's values with their sizes.
json::value shown(kind what, const json::value& object) {
  if (what != kind::secret)
    return object;
  auto hidden = as_authored(what, object.as_object()); // kubectl keeps a copy in an annotation.
  for (const auto& [key, value] : values_in(what, object))
    object_at(hidden, {"data"})[key] = '(' + std::to_string(value.size()) + " bytes, hidden)";
  return hidden;
}

void show(const arguments& args, kind what) {
  const json::value object = client{args}.get(what, args.text("name"));
  const auto values = values_in(what, object);
  if (args.has("key")) {
    if (!values.contains(args.text("key")))
      refuse(noun_for(what) + " '" + name_of(object) + "' has no key '" + args.text("key") + "'");
    std::cout << values.at(args.text("key")) << std::flush;
    return;
  }
  if (args.text("output") == "json" || args.text("output") == "yaml")
    return print_objects(args, shown(what, object), {});
  constexpr std::size_t max_shown_bytes = 60;
  json::array rows;
  for (const auto& [key, value] : values)
    rows.push_back(json::object{{"key", key},
                                {"bytes", value.size()},
                                {"value", valid_utf8(value.substr(0, max_shown_bytes))}});
  columns layout{field_column("KEY", "key"), field_column("BYTES", "bytes")};
  if (what == kind::config_map)
    layout.push_back(field_column("VALUE", "value"));
  print_table(rows, layout);
}

std::string keys_of(const json::value& object) {
  std::vector<std::string> keys;
  for (const auto* part : {"data", "binaryData"})
    for (const auto& entry : members_at(object, {part}))
      keys.emplace_back(entry.key());
  return join(keys, ",");
}

void list(const arguments& args, kind what) {
  json::array objects;
  for (const auto& object : client{args}.list(what, args.is_on("all-namespaces")))
    objects.push_back(shown(what, object));
  print_objects(args, objects, {name_column(), {"KEYS", keys_of}, namespace_column()});
}

void delete_one(const arguments& args, kind what) {
  delete_unless_used(args, client{args}, what, noun_for(what), "change");
}

} // namespace

command configuration_command(kind what) {
  const auto noun = noun_for(what);
  const auto of_kind = [what](void (*run)(const arguments&, kind)) {
    return [=](const arguments& args) { run(args, what); };
  };
  const auto content =
      flags{
          name_flag(noun),
          {.names = "from-literal", .value = takes::texts, .help = "KEY=VALUE", .is_secret = true},
          {"from-file", takes::texts,
           "A file or a folder of them, KEY=FILE, or KEY=- for standard input"},
          {"from-env-file", takes::texts, "A file of KEY=VALUE lines"}} +
      meta_flags();
  return {.names = command_names_of(what),
          .help = what == kind::secret ? "Manage the secrets that functions read"
                                       : "Manage the configuration that functions read",
          .children = {
              {"create",
               "Create a " + noun,
               content,
               of_kind(create),
               {},
               "troupe " + noun + " create --name shop --from-env-file .env"},
              {"update", "Change keys in one step; its functions move over without a failed call",
               content + flags{{"remove", takes::texts, "A key to remove"}}, of_kind(update)},
              {"get",
               "Show a " + noun + "'s keys",
               {name_flag(noun), {"key", takes::text, "Print this key's value"}, output_flag()},
               of_kind(show)},
              {"list", "List " + noun + "s", list_flags(), of_kind(list)},
              {"delete",
               "Delete a " + noun,
               {name_flag(noun),
                ignore_not_found_flag(),
                {"force,f", takes::nothing, "Even if functions use it"}},
               of_kind(delete_one)}}};
}

} // namespace troupe::cli
