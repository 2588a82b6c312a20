#pragma once

#include "cli/client.hpp"

// The flags that functions of every executor have.

namespace troupe::cli {

[[nodiscard]] flags function_flags();
/// Those of them that have an effect on a pooled function.
[[nodiscard]] flags pooled_function_flags();

/// Stores every flag that has a field, and those of `function_flags`.
void store_function_settings(const arguments& args, const client& node, json::object& function);

/// Whether the flags change what the function's code finds when it is loaded.
[[nodiscard]] bool changes_configuration(const arguments& args);

[[nodiscard]] std::string executor_of(const json::object& function);

} // namespace troupe::cli
