#pragma once

#include "cli/specs/folder.hpp"
#include "resources/resources.hpp"

// Checks that need no installation. Each adds to `spec_folder::problems`.

namespace troupe::cli {

/// Reads an object whose uploads are not resolved yet. Without `can`, its findings are only those
/// that make it invalid everywhere.
[[nodiscard]] std::shared_ptr<const resource_base> read_spec(kind what, json::object object,
                                                             std::optional<capabilities> can);

void check_fields(spec_folder& specs, std::optional<capabilities> can);

/// Refuses two routes with the same address and method, since only the older would be called.
void check_routes(spec_folder& specs);

/// Checks that whatever the objects refer to is defined in the specs.
void check_references(spec_folder& specs);

} // namespace troupe::cli
