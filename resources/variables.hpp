#pragma once

#include "resources/kinds.hpp"

#include <string>
#include <string_view>

// The environment variables of workers.

namespace troupe {

/// Linux starts no program with a longer variable.
inline constexpr std::size_t max_variable_bytes = 131'071;
inline constexpr std::size_t max_total_variable_bytes = 1U << 20U;

/// As Kubernetes does: `$(NAME)` becomes its value if there is one, and `$$` becomes `$`. It gives
/// up once the result exceeds `max_variable_bytes`.
[[nodiscard]] std::string expand_variables(std::string_view text, const string_map& known);

/// Whether an interpreter, a library or our runtime reads the variable before any code is loaded.
[[nodiscard]] bool is_read_at_start(std::string_view name);

} // namespace troupe
