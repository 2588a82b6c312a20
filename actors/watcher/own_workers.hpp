#pragma once

#include "messages/changes.hpp"

#include <functional>
#include <optional>

// A function's variables, and the environment that is made up for it if a pool cannot serve it.

namespace troupe::actors {

/// Null if there is no such object in the function's namespace.
using file_set_finder = std::function<std::shared_ptr<const file_set>(kind, const std::string&)>;

/// Fills `values`, or says what is missing, without ever naming a value.
[[nodiscard]] std::optional<obstacle>
resolve_variables(const worker_spec& worker, const file_set_finder& find, string_map& values);

/// `is_own_runtime` says that the environment's workers can be given variables at their load.
[[nodiscard]] bool needs_own_workers(const resolved_function& function, bool is_own_runtime);

/// Gives the function an environment with no pool, whose workers start with its variables.
void give_own_environment(resolved_function& function);

} // namespace troupe::actors
