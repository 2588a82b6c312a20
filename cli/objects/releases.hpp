// Following a change to a function until it is live, and naming its versions.
#pragma once

#include "cli/client.hpp"
#include "cli/objects/builds.hpp"
#include "resources/versions.hpp"

namespace troupe::cli {

/// Such as `/admin/functions/default/orders/versions`.
[[nodiscard]] std::string admin_path_of(const client& node, const std::string& function,
                                        const std::string& view = {});

/// Made before a function or its package is written, and awaited afterwards.
class release_watch {
public:
  /// `stored` is the function as it is before the change.
  release_watch(client node, const json::object& stored);

  /// Returns once every router serves the function as it is stored, or a build must end first. A
  /// version that had failed before the change is tried again. Throws `errc::load_failed`, with the
  /// cause, if an older version goes on serving.
  void await(const interruption& check = {}) const;

private:
  client node_;
  std::string name_;
  std::string failed_before_; ///< A version.
  wall_time began_ = wall_now();
};

/// Changes the record of a version, or of the package that stands in for it.
void edit_record(const client& node, kind what, const std::string& name,
                 const std::function<void(release_record&, json::object&)>& change);

/// Two flags with these names, for an alias and a version.
[[nodiscard]] flags qualifier_flags(const std::string& alias, const std::string& version);
/// The full name for `3`, `v3` or `orders-v3`.
[[nodiscard]] std::string full_version_name(const std::string& function, const std::string& given);
/// The version that `--version` names, or that `--alias` is at. Empty without either.
[[nodiscard]] std::string chosen_version(const arguments& args, const client& node,
                                         const std::string& function);
/// `function` may be empty if only one function has such an alias. `name` may be the object's.
[[nodiscard]] std::optional<json::object> find_alias(const client& node, const std::string& name,
                                                     const std::string& function);
/// The same, but throws `errc::not_found`.
[[nodiscard]] json::object get_alias(const client& node, const std::string& name,
                                     const std::string& function);

/// `--function-alias` and `--function-version`.
[[nodiscard]] flags callee_flags();
/// What a trigger of the type `name` calls, such as `orders:prod`.
[[nodiscard]] std::string callee_of(const json::value& trigger);
/// Adds what those flags say to a trigger's `functionref`.
void store_callee(const arguments& args, const client& node, json::object& trigger);

} // namespace troupe::cli
