#pragma once

// Turns a project into the objects that `spec apply` would write for it.

#include "cli/apps/detection.hpp"
#include "cli/client.hpp"
#include "cli/projects/project_file.hpp"
#include "cli/projects/settings.hpp"
#include "cli/specs/apply.hpp"

namespace troupe::cli {

/// Code that one or more of a project's functions share.
struct project_package {
  document object; ///< Its archive is `upload`.
  document upload;
  source_tree files;
  const language* written_in = nullptr;
  bool needs_build = false;
};

struct project_function {
  document object;
  std::vector<spec_object> triggers;
  std::string summary; ///< What was found, for the user.
};

struct project {
  std::vector<json::object> missing_environments;
  std::map<std::string, project_package> packages;
  std::vector<project_function> functions;
};

/// Looks at the project's files and at what the installation has, and changes nothing.
[[nodiscard]] project plan_project(const project_file& file, const arguments& args,
                                   const client& node);

/// Specs that hold nothing yet, and mark what they apply with that uid.
[[nodiscard]] spec_folder empty_specs(const std::string& name, const std::string& owner_uid);
[[nodiscard]] apply_options options_for_projects();

/// The files of a folder that a deploy ships, by its function's settings.
[[nodiscard]] source_tree files_to_ship(const fs::path& folder, const json::object& settings = {});

} // namespace troupe::cli
