#pragma once

#include "cli/client.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "cli/objects/references.hpp"
#include "cli/objects/rollout.hpp"
#include "cli/specs/folder.hpp"

namespace troupe::cli {

struct apply_options {
  placement namespaces = placement::if_unset;
  bool checks_references = true;
  bool takes_over = false; ///< Objects that the specs do not own.
  bool labels_commits = false;
  bool deletes = false;
  bool is_dry_run = false;
  bool zips_lone_files = false;
  bool is_quiet = false;
  bool keeps_state = false; ///< A function that has state may be deleted, and leaves that behind.
  const char* refusal = "the specs have errors, and nothing was applied";
  const char* build_failure = "the specs are applied, but not all could be built";

  [[nodiscard]] static apply_options from(const arguments& args);
};

/// Applies a spec folder to an installation.
class spec_application {
public:
  /// Checks everything, and changes nothing. Throws all the problems that it finds.
  spec_application(apply_options options, client node, spec_folder specs);

  void carry_out(const interruption& check = {});

  /// Follows the builds, and throws if any fails.
  void await_builds(const interruption& check = {}) const;
  /// Warns of the objects of that kind that do not work.
  void warn_of_unready(kind what) const;

private:
  void resolve_uploads(spec_object& package);
  void plan(spec_object& one);
  void plan_deletions();
  void check_routes();

  apply_options options_;
  client node_;
  spec_folder specs_;
  rollout changes_;
  std::map<std::string, local_archive> archives_;
};

/// Gives the objects their namespaces, and finds what is wrong without asking an installation.
void check_specs(const apply_options& options, spec_folder& specs, const std::string& ns,
                 std::optional<capabilities> can);

/// A removal step for each object whose `owner_annotation` is `uid`, in `namespaces`. With
/// `is_everywhere`, also in every other namespace that the user may list.
[[nodiscard]] std::vector<rollout::step> owned_objects(const client& node, const std::string& uid,
                                                       const std::set<std::string>& namespaces,
                                                       bool is_everywhere);

} // namespace troupe::cli
