#pragma once

#include "cli/client.hpp"

namespace troupe::cli {

/// Throws if the function has keys, runs, or values in a keyspace that would go with it.
void refuse_if_it_has_state(const client& node, const json::object& function);

[[nodiscard]] command delete_function_command();

} // namespace troupe::cli
