#include "cli/commands/tools.hpp"

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/files/text_file.hpp"

namespace troupe::cli {

namespace {

json::value read_schema(const std::string& file) {
  const auto text = read_text_file(file, 1);
  try {
    return parse_json(text);
  } catch (const error& problem) {
    refuse(file + ": " + problem.what());
  }
}

std::string tool_name_of(const json::value& function) {
  const auto chosen = text_at(function, {"spec", "tool", "toolName"});
  return chosen.empty() ? text_at(function, {"metadata", "namespace"}) + '-' + name_of(function)
                        : chosen;
}

void list_tools(const arguments& args) {
  const columns layout{
      {"TOOL", tool_name_of},
      field_column("FUNCTION", "metadata.name"),
      namespace_column(),
      {"EXPOSED",
       [](const json::value& function) {
         const auto& exposed = condition_of(function, "ToolExposed");
         return text_at(exposed, {text_at(exposed, {"status"}) == "False" ? "reason" : "status"});
       }},
      field_column("DESCRIPTION", "spec.tool.description")};
  list_objects_as_asked(args, client{args}, kind::function, layout,
                        [](const json::value& function) {
                          return value_at(function, {"spec", "tool"}).is_object();
                        });
}

} // namespace

flags tool_flags() {
  return {{"expose-as-mcp", takes::nothing, "List it as a tool on the MCP server"},
          {"tool-description", takes::text, "What the tool does, for a model to choose it by"},
          {"tool-input-schema", takes::text, "A file with the JSON Schema of its arguments"},
          {"tool-name", takes::text, "The tool's name [NAMESPACE-NAME]"}};
}

void store_tool(const arguments& args, json::object& spec) {
  const auto is_tool = args.has("expose-as-mcp") ? args.is_on("expose-as-mcp")
                                                 : value_at(spec, {"tool"}).is_object();
  if (!is_tool) {
    for (const std::string name : {"tool-description", "tool-input-schema", "tool-name"})
      if (args.has(name))
        refuse("--" + name + " needs --expose-as-mcp");
    spec.erase("tool");
    return;
  }
  auto& tool = object_at(spec, {"tool"});
  if (args.has("tool-description"))
    tool["description"] = args.text("tool-description");
  if (args.has("tool-name"))
    tool["toolName"] = args.text("tool-name");
  if (args.has("tool-input-schema"))
    tool["inputSchema"] = read_schema(args.text("tool-input-schema"));
  if (trim(text_at(tool, {"description"})).empty())
    refuse("--expose-as-mcp needs --tool-description");
}

command tools_command() {
  return {"tools", "List the functions that are MCP tools", list_flags(), list_tools};
}

} // namespace troupe::cli
