#pragma once

// Two projects in folders of the same name must not replace each other.

#include "cli/client.hpp"
#include "cli/projects/project_file.hpp"

namespace troupe::cli {

/// Marks a function with where its project is: a repository and a path in it, or else a folder.
void note_origin(const project_file& file, json::object& function);

/// Throws if the project is named only by its folder, and what has that name came from elsewhere.
void refuse_namesake(const project_file& file, const client& node);

} // namespace troupe::cli
