#pragma once

#include "cli/command.hpp"

// The flags that make a function an MCP tool.
namespace troupe::cli {

[[nodiscard]] flags tool_flags();

/// Changes only what the flags name.
void store_tool(const arguments& args, json::object& spec);

} // namespace troupe::cli
