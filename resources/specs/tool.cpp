#include "base/json.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>

namespace troupe::specs {

namespace {

constexpr std::size_t max_name_length = 64;

bool is_tool_name(std::string_view name) {
  return name.size() <= max_name_length && std::ranges::all_of(name, [](char c) {
           return is_alphanumeric(c) || c == '-' || c == '_';
         });
}

/// Clients refuse a whole list of tools in which one schema is not of this form.
void check_schema(const field& written, const json::value& schema) {
  if (text_at(schema, {"type"}) != "object")
    written.invalid(R"(must be a JSON Schema with "type": "object")");
  if (const auto* properties = schema.get_object().if_contains("properties");
      properties != nullptr && !(properties->is_object() &&
                                 std::ranges::all_of(properties->get_object(), [](const auto& one) {
                                   return one.value().is_object();
                                 })))
    written.invalid(R"(must have a schema for each of its "properties", as {"type": "string"})");
  if (const auto* required = schema.get_object().if_contains("required");
      required != nullptr && !(required->is_array() &&
                               std::ranges::all_of(required->get_array(), &json::value::is_string)))
    written.invalid(R"(must have a list of names as "required")");
}

} // namespace

std::shared_ptr<const tool_spec> read_tool(const field& json, const object_meta& owner) {
  if (!json.present())
    return nullptr;
  tool_spec tool{json["toolName"].text(), json["description"].text(), json["inputSchema"].json(),
                 json["alias"].text()};
  if (trim(tool.description).empty())
    json["description"].invalid("is required: a model chooses a tool by it");
  if (!is_tool_name(tool.name))
    json["toolName"].invalid("must be at most 64 letters, digits, '-' and '_'");
  if (tool.name.empty())
    tool.name = default_tool_name(owner.key);
  if (!tool.alias.empty() && !is_dns_subdomain(tool.alias))
    json["alias"].invalid("must be the name of one of the function's aliases");
  if (tool.input_schema.empty())
    tool.input_schema = R"({"type":"object"})";
  check_schema(json["inputSchema"], json_or_null(tool.input_schema));
  return std::make_shared<const tool_spec>(std::move(tool));
}

} // namespace troupe::specs
