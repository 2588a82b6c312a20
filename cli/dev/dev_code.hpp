#pragma once

#include "cli/projects/project.hpp"

namespace troupe::cli {

/// Gets a project's code into a private node as fast as can be. Where a build only adds
/// dependencies, they are kept in a folder that the workers read, and a save ships just the edit.
class dev_code {
public:
  struct prepared {
    json::object archive;                    ///< For a Package's `deployment`.
    std::optional<json::object> environment; ///< In place of the package's own.
  };

  dev_code(client node, fs::path dependencies_dir)
      : node_{std::move(node)}, dependencies_dir_{std::move(dependencies_dir)} {}

  /// Builds what must be built, and throws if that fails.
  [[nodiscard]] prepared prepare(const project& plan, const std::string& package_name);

  /// Deletes the dependencies that none of these environments reads.
  void keep_only(const std::set<std::string>& environments) const;

private:
  /// Returns the built package.
  [[nodiscard]] json::object build(const project_package& package) const;
  [[nodiscard]] json::object environment_with_dependencies(const project_package& package) const;

  client node_;
  fs::path dependencies_dir_;
};

} // namespace troupe::cli
