#include "cli/projects/project_file.hpp"

#include "base/text.hpp"
#include "cli/files/text_file.hpp"
#include "cli/output.hpp"
#include "resources/names.hpp"

#include <fmt/format.h>
#include <set>

namespace troupe::cli {

namespace {

constexpr std::uint64_t max_file_mebibytes = 1;

/// Leaves room in a label for the suffixes of its routes and packages.
constexpr std::size_t max_name_length = 48;

json::value with_references_resolved(json::value schema, const json::object& definitions) {
  if (const auto target = text_at(schema, {"$ref"}); !target.empty())
    schema = definitions.at(target.substr(target.rfind('/') + 1));
  if (auto* members = schema.if_object())
    for (auto& member : *members)
      member.value() = with_references_resolved(member.value(), definitions);
  return schema;
}

std::string names_in(const json::object& members) {
  std::vector<std::string> names;
  for (const auto& member : members)
    names.emplace_back(member.key());
  return names.empty() ? "none" : join(names, ", ");
}

/// The schema's name for the value's type.
const char* type_of(const json::value& value) {
  if (value.is_structured())
    return value.is_object() ? "object" : "array";
  if (value.is_number())
    return value.is_double() ? "number" : "integer";
  return value.is_bool() ? "boolean" : value.is_string() ? "string" : "null";
}

std::string in_plain_words(const json::value& type) {
  static const json::object words{{"object", "a map"},
                                  {"array", "a list"},
                                  {"string", "text"},
                                  {"integer", "a whole number"},
                                  {"boolean", "true or false"}};
  return text_at(words, {text_at(type, {})});
}

/// Checks what our schema uses of JSON Schema, so that each problem gets its line and a way out.
void check(const document& file, const json::value& value, const json::value& schema,
           const std::string& path, std::vector<std::string>& problems) {
  const auto& type = value_at(schema, {"type"});
  const auto types = type.is_array() ? type.get_array() : json::array(1, type);
  if (!type.is_null() && std::ranges::count(types, json::value(type_of(value))) == 0)
    return problems.push_back(file.locate(path, "must be " + in_plain_words(types.front())));
  if (const auto& choices = items_at(schema, {"enum"});
      !choices.empty() && std::ranges::count(choices, value) == 0)
    problems.push_back(file.locate(path, "must be one of " + listed(choices)));
  for (std::size_t i = 0; const auto& item : items_at(value, {}))
    check(file, item, value_at(schema, {"items"}), fmt::format("{}[{}]", path, i++), problems);

  const auto below = [&](std::string_view key) {
    return (path.empty() ? "" : path + '.').append(key);
  };
  for (const auto& key : items_at(schema, {"required"}))
    if (value.is_object() && !value.get_object().contains(key.as_string()))
      problems.push_back(file.locate(below(key.as_string()), "is required"));
  const auto& known = members_at(schema, {"properties"});
  const auto& others = value_at(schema, {"additionalProperties"});
  for (const auto& member : members_at(value, {})) {
    if (const auto* inner = known.if_contains(member.key()); inner != nullptr || others != false)
      check(file, member.value(), inner != nullptr ? *inner : others, below(member.key()),
            problems);
    else if (!member.key().starts_with("x-")) // Those hold YAML anchors.
      problems.push_back(
          file.locate(below(member.key()), "is unknown; use one of " + names_in(known)));
  }
}

std::string namespace_of(std::string_view stage_name, const json::object& stage) {
  return stage.contains("namespace") ? text_at(stage, {"namespace"}) : std::string{stage_name};
}

document read_document(const fs::path& path) {
  static const auto schema = [] {
    const auto whole = parse_json(project_schema());
    return with_references_resolved(whole, members_at(whole, {"definitions"}));
  }();
  const auto shown = fs::proximate(path).string();
  const auto roots = parse_yaml(read_text_file(path, max_file_mebibytes), shown);
  if (roots.size() != 1)
    refuse(shown + " must hold one YAML document; 'troupe init' writes a starter");
  document file{roots.front(), shown, schema};
  std::vector<std::string> problems;
  check(file, file.object, schema, "", problems);
  for (const auto& function : members_at(file.object, {"functions"}))
    if (!is_dns_label(function.key()) || function.key().size() > max_name_length)
      problems.push_back(file.locate(
          fmt::format("functions.{}", std::string_view{function.key()}),
          fmt::format("must be at most {} lower-case letters, digits and '-'", max_name_length)));
  for (const auto& stage : members_at(file.object, {"stages"}))
    for (const auto& function : members_at(stage.value(), {"functions"}))
      if (!members_at(file.object, {"functions"}).contains(function.key()))
        problems.push_back(
            file.locate(fmt::format("stages.{}.functions.{}", std::string_view{stage.key()},
                                    std::string_view{function.key()}),
                        "is not among the project's functions"));
  std::set<std::string> namespaces;
  for (const auto& stage : members_at(file.object, {"stages"}))
    if (!namespaces.insert(namespace_of(stage.key(), members_at(stage.value(), {}))).second)
      problems.push_back(
          file.locate(fmt::format("stages.{}.namespace", std::string_view{stage.key()}),
                      "is another stage's too, and each would replace the other"));
  refuse_if_any(problems, shown + " has errors");
  return file;
}

/// What a project or a stage says for all of its functions.
json::object shared_settings(const json::object& level) {
  json::object shared;
  for (const auto* key : {"host", "variables"})
    if (const auto* value = level.if_contains(key))
      shared[key] = *value;
  return shared;
}

} // namespace

project_file::project_file(const arguments& args) : folder{project_folder(args)} {
  if (fs::exists(folder / "troupe.yml"))
    refuse("rename troupe.yml to troupe.yaml");
  if (fs::exists(folder / project_file_name))
    source = read_document(folder / project_file_name);
  const auto all = source ? source->object : json::object{};
  name = args.has("name") ? args.text("name") : text_at(all, {"name"});
  is_named = !name.empty();
  if (!is_named)
    name = name_of_folder(folder);
  if (!is_dns_label(name) || name.size() > max_name_length)
    refuse(fmt::format("the name '{}' must be at most {} lower-case letters, digits and '-'; give "
                       "another with --name",
                       name, max_name_length));

  const auto stage_name = args.text("stage");
  if (args.has("stage") && !members_at(all, {"stages"}).contains(stage_name))
    refuse(fmt::format("{} has no stage '{}'; it has {}", project_file_name, stage_name,
                       names_in(members_at(all, {"stages"}))));
  const auto& stage = members_at(all, {"stages", stage_name});
  ns = namespace_of(stage_name, stage);

  for (const auto& function : members_at(all, {"functions"})) {
    auto settings = shared_settings(all);
    merge_into(settings, function.value().as_object());
    merge_into(settings, shared_settings(stage));
    merge_into(settings, members_at(stage, {"functions", function.key()}));
    // A function's secrets come on top of those that all have. At each level, a stage's list
    // counts.
    json::array secrets;
    for (const auto& [plain, staged] :
         {std::pair{&all, &stage},
          {&function.value().as_object(), &members_at(stage, {"functions", function.key()})}})
      for (const auto& secret :
           items_at(staged->contains("secrets") ? *staged : *plain, {"secrets"}))
        secrets.push_back(secret);
    settings["secrets"] = std::move(secrets);
    functions[function.key()] = std::move(settings);
  }
}

fs::path project_folder(const arguments& args) {
  if (args.operands().size() > 1)
    refuse("give one folder, and not " + join(args.operands(), " "));
  const auto given = args.operands().empty() ? "." : args.operands().front();
  if (!fs::is_directory(given))
    refuse(given + " is not a folder; for a single file, use 'troupe fn create --code'");
  return fs::canonical(given);
}

std::string name_of_folder(const fs::path& folder) {
  std::string name;
  for (const char c : folder.filename().string().substr(0, max_name_length)) {
    if (is_alphanumeric(c))
      name += to_lower(c);
    else if (!name.empty() && name.back() != '-')
      name += '-';
  }
  return name.empty() ? "app" : name.substr(0, name.find_last_not_of('-') + 1);
}

std::string_view project_schema() {
  return
#include "cli/project_schema.inc"
      ;
}

void merge_into(json::object& base, const json::object& changes) {
  for (const auto& change : changes) {
    if (auto& target = base[change.key()]; target.is_object() && change.value().is_object())
      merge_into(target.get_object(), change.value().get_object());
    else
      target = change.value();
  }
}

} // namespace troupe::cli
