#pragma once

#include "cli/client.hpp"

namespace troupe::cli {

/// The flags for a function's stored calls and its state.
[[nodiscard]] flags invocation_flags();

/// Stores those that `arguments::store_flags` does not, and must come after that.
void store_invocation(const arguments& args, const client& node, json::object& spec);

} // namespace troupe::cli
