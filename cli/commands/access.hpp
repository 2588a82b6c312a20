#pragma once

#include "cli/command.hpp"

// The flags for a route's `access` and `rateLimit`.
namespace troupe::cli {

[[nodiscard]] flags access_flags();

/// Changes only what the flags name.
void store_access(const arguments& args, json::object& spec);

} // namespace troupe::cli
