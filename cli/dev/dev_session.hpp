#pragma once

#include "cli/dev/dev_code.hpp"

namespace troupe::cli {

/// Keeps a private node serving a project. Each state of a function's code and settings becomes a
/// function of its own, and routes move to it only once it has loaded.
class dev_session {
public:
  dev_session(const arguments& args, const client& node, const fs::path& dependencies_dir)
      : args_{args}, node_{node}, code_{node, dependencies_dir} {}

  /// Brings the node up to date with the files. If it throws, what served before still does.
  void reload(const project_file& file);

  /// Those of an earlier run count too.
  [[nodiscard]] bool has_routes() const { return !node_.list(kind::http_trigger).empty(); }

  void print_logs();

  /// Deletes the functions that a reload replaced, once no call waits for one.
  void delete_retired();

private:
  struct followed_log {
    std::string label;
    net::http_response lines;
  };

  void replace_titled_copy(const json::object& function);
  void create_environments(project& plan) const;
  /// Builds the code, and gives the plan's objects the names that they have on the node.
  [[nodiscard]] std::vector<spec_object> build_objects(const project_file& file, project& plan);
  void apply(const std::vector<spec_object>& objects, bool deletes) const;
  void announce(const project& plan, duration took);

  const arguments& args_;
  client node_;
  dev_code code_;
  std::vector<spec_object> serving_;
  std::vector<spec_object> retired_;         ///< Replaced, and not deleted yet.
  std::map<std::string, followed_log> logs_; ///< By the function's name on the node.
  std::string announced_;
  time_point delete_at_ = never;
};

} // namespace troupe::cli
