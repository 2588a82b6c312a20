#pragma once

#include "cli/client.hpp"
#include "cli/objects/archives.hpp"
#include "cli/objects/builds.hpp"
#include "cli/objects/rollout.hpp"
#include "cli/specs/folder.hpp"

namespace troupe::cli {

/// A spec folder on its way into an installation.
class spec_application {
public:
  /// Checks everything, and changes nothing. Throws all the problems that it finds.
  spec_application(const arguments& args, client node, spec_folder specs);

  void carry_out();

  /// Follows the builds, and tells of functions and routes that still do not work.
  void await_builds(const interruption& check) const;

private:
  void resolve_uploads(spec_object& package);
  void plan(spec_object& one);
  void plan_deletions();

  const arguments& args_;
  client node_;
  spec_folder specs_;
  rollout changes_;
  std::map<std::string, local_archive> archives_;
};

/// Gives the objects their namespaces, and finds what is wrong without asking an installation.
void check_specs(const arguments& args, spec_folder& specs, const std::string& ns,
                 std::optional<platform> where);

/// Those that carry the uid, in `namespaces`; with `is_everywhere`, also in every other that we may
/// see.
[[nodiscard]] std::vector<rollout::step> owned_objects(const client& node, const std::string& uid,
                                                       const std::set<std::string>& namespaces,
                                                       bool is_everywhere);

} // namespace troupe::cli
