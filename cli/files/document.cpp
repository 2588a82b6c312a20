#include "cli/files/document.hpp"

#include "base/text.hpp"
#include "cli/files/schemas.hpp"
#include "cli/files/text_file.hpp"
#include "cli/output.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

using form = yaml_node::form;

constexpr std::uint64_t max_file_mebibytes = 16;
constexpr std::size_t max_path_bytes = 1024; ///< Each value's path is kept, for errors.

/// Writes `a[b]` as `a.b`, since findings use both forms.
std::string plain_path(std::string_view field) {
  std::string path;
  for (const char c : field)
    if (c != ']')
      path += c == '[' ? '.' : c;
  return path;
}

/// A field that may also be a number lists `string` first if it is to be read as it was written.
bool wants_text(const json::value& schema) {
  const auto& types = items_at(schema, {"type"});
  return (types.empty() ? value_at(schema, {"type"}) : types.front()) == "string";
}

const yaml_node* member_of(const yaml_node& map, std::string_view key) {
  for (const auto& child : map.children)
    if (equal_ignoring_case(child.key, key))
      return child.value.get();
  return nullptr;
}

void add_documents(const yaml_node::child& root, const std::string& file,
                   std::vector<document>& all) {
  const auto* kind_name = member_of(*root.value, "kind");
  const auto* list = kind_name != nullptr && kind_name->text.ends_with("List")
                         ? member_of(*root.value, "items")
                         : root.value.get();
  if (list == nullptr || list->shape != form::list) {
    all.emplace_back(root, file);
    return;
  }
  for (const auto& item : list->children)
    all.emplace_back(item, file);
}

} // namespace

document::document(const yaml_node::child& root, std::string file)
    : file_{std::move(file)}, lines_{{"", root.line}} {
  if (root.value->shape != form::map)
    return;
  const auto* written = member_of(*root.value, "kind");
  const auto [name, schema] = schema_of(written != nullptr ? trim(written->text) : "");
  object = convert_map(*root.value, schema, "");
  if (!name.empty())
    object["kind"] = name;
}

document::document(const yaml_node::child& root, std::string file, const json::value& schema)
    : file_{std::move(file)}, lines_{{"", root.line}} {
  if (root.value->shape != form::map)
    refuse(locate("", "must be a map of fields"));
  object = convert_map(*root.value, schema, "");
}

std::string document::origin_of(std::string_view field) const {
  if (lines_.empty())
    return file_;
  auto path = plain_path(field);
  while (!lines_.contains(path))
    path.erase(path.rfind('.') == std::string::npos ? 0 : path.rfind('.'));
  return file_ + ':' + std::to_string(lines_.at(path));
}

std::string document::locate(std::string_view field, std::string_view message) const {
  return (origin_of(field) + ": ").append(field).append(field.empty() ? "" : ": ").append(message);
}

json::value document::convert(const yaml_node& node, const json::value& schema,
                              const std::string& path) {
  if (node.shape == form::map)
    return convert_map(node, schema, path);
  if (node.shape != form::list)
    return wants_text(schema) && node.shape != form::null ? json::value(node.text)
                                                          : typed_scalar(node);
  json::array items;
  for (const auto& item : node.children) {
    const auto inner = path + '[' + std::to_string(items.size()) + ']';
    lines_[plain_path(inner)] = item.line;
    items.push_back(convert(*item.value, value_at(schema, {"items"}), inner));
  }
  return items;
}

json::object document::convert_map(const yaml_node& node, const json::value& schema,
                                   const std::string& path) {
  const auto& known = members_at(schema, {"properties"});
  json::object members;
  for (const auto& child : node.children) {
    const auto* match = known.find(child.key);
    if (match == known.end())
      match = std::find_if(known.begin(), known.end(), [&](const auto& one) {
        return equal_ignoring_case(one.key(), child.key);
      });
    const std::string key{match != known.end() ? std::string_view{match->key()} : child.key};
    const auto inner = (path.empty() ? "" : path + '.').append(key);
    if (inner.size() > max_path_bytes)
      refuse(locate(path, "its keys exceed the limit of " + std::to_string(max_path_bytes) +
                              " characters in a row"));
    lines_[plain_path(inner)] = child.line;
    if (members.contains(key))
      refuse(locate(inner, "duplicate key, in another case; remove one"));
    // Keys that start with `x-` or a dot usually just hold YAML anchors.
    if (match == known.end() && !known.empty() && value_at(schema, {"open"}) != true &&
        value_at(schema, {"additionalProperties"}) != false && !key.starts_with("x-") &&
        !key.starts_with('.'))
      warn(locate(inner, "unknown field, which has no effect"));
    // In a map by names, such as that of a project's functions, a name alone still counts.
    if (child.value->shape == form::null &&
        value_at(schema, {"additionalProperties", "additionalProperties"}) == false)
      members[key] = json::object{};
    else if (child.value->shape != form::null && inner != "status")
      members[key] = convert(*child.value,
                             match != known.end() ? match->value()
                                                  : value_at(schema, {"additionalProperties"}),
                             inner);
  }
  return members;
}

std::vector<document> read_documents(const fs::path& file) {
  std::vector<document> all;
  for (const auto& root : parse_yaml(read_text_file(file, max_file_mebibytes), file))
    add_documents(root, file, all);
  return all;
}

} // namespace troupe::cli
