#pragma once

#include "cli/specs/folder.hpp"
#include "messages/resources.hpp"

// What can be told of specs without an installation. Problems are added to the folder's.

namespace troupe::cli {

/// Reads an object whose uploads are not resolved yet. Without `where`, its findings are only those
/// that make it invalid everywhere.
[[nodiscard]] any_resource read_spec(kind what, json::object object, std::optional<platform> where);

void check_fields(spec_folder& specs, std::optional<platform> where);

/// That what the objects name is in the files.
void check_references(spec_folder& specs);

} // namespace troupe::cli
