// Versions of a function, and the aliases that name them. docs/releases.md has the formats.
#pragma once

#include "resources/resources.hpp"

namespace boost::json {
class object;
}

namespace troupe {

/// The label that ties a version to one function. A restored version has none until it is adopted.
inline constexpr std::string_view function_uid_label = "fission.io/function-uid";
inline constexpr std::string_view function_name_label = "fission.io/function-name";
inline constexpr std::string_view description_annotation = "fission.io/description";
/// On a function: its new versions get their calls in steps, at this `canary_pace`.
inline constexpr std::string_view canary_annotation = "troupe/canary";
/// On a package that was made for one function, and is removed with that function's versions.
inline constexpr std::string_view made_for_annotation = "troupe/made-for";
/// On a package that stands in for a FunctionVersion, where the cluster has no CRD for those.
inline constexpr std::string_view carried_version_annotation = "troupe/version";

inline constexpr const char* missing_version_crds =
    "versions and aliases need CRDs that this cluster lacks; install them with 'kubectl apply "
    "--server-side --force-conflicts -f deploy/crds'";

struct canary_pace {
  std::uint32_t step = 20;
  duration interval = 30s;
  std::uint32_t tolerated_percent = 10;

  /// Such as `step=20,interval=30s,threshold=10`.
  [[nodiscard]] std::string text() const;
  /// Any part may be left out.
  [[nodiscard]] static std::optional<canary_pace> from_text(std::string_view text);
  bool operator==(const canary_pace&) const = default;
};

enum class version_state : std::uint8_t {
  untried, ///< It had no predecessor to fall back on, so it serves without a trial.
  pending, ///< It must load before it gets calls.
  canary,  ///< It has loaded, and gets some of the calls.
  loaded,
  failed,
};

/// What we know of a version. It is an annotation, since a FunctionVersion has no status.
struct release_record {
  static constexpr std::string_view annotation = "troupe/release";

  std::string content; ///< A hash of the function's settings and code.
  version_state state = version_state::untried;
  std::string revision = {}; ///< Of the last load that was observed.
  std::string message = {};  ///< Why that load failed, or how the canary fares.
  std::optional<canary_pace> pace = {};
  std::uint32_t weight = 0; ///< The canary's percentage of the calls.
  std::string rollback_of = {};
  bool is_published = false;
  bool is_wanted_back = false; ///< A rollback to this version has been asked for.
  bool has_no_runs = false;    ///< It is a workflow's that has expired, and no run needs it.

  [[nodiscard]] bool may_be_live() const {
    return state == version_state::untried || state == version_state::loaded;
  }
  [[nodiscard]] static release_record from_text(std::string_view text);
  /// Of a version's JSON, or its carrier's.
  [[nodiscard]] static release_record in(const boost::json::object& stored);
  void store_in(boost::json::object& stored) const;
  bool operator==(const release_record&) const = default;
};

struct version_spec {
  std::string function;
  std::string function_uid;
  bool is_restored = false; ///< It was made for an earlier function of that name.
  std::int64_t sequence = 0;
  function_spec snapshot;
  /// Without it, the code is in the snapshot's package, as in the versions that Fission makes.
  std::optional<code_source> code;
  std::string file_name;
  std::string package_digest;
  std::string runtime_image;
  release_record record;
  std::string carrier; ///< The package that it is stored as, if any.
};

struct alias_spec {
  std::string function;
  std::string name; ///< The object's, without a leading `FUNCTION.`.
  std::string version;
  std::string package_digest;
  std::string secondary;
  std::uint32_t weight = 100; ///< Of `version`.
  // From the status.
  std::string resolved;
  std::vector<std::string> history;
  std::string reported; ///< The reasons of its conditions, if they are of this generation.
};

using function_version = resource<version_spec>;
using function_alias = resource<alias_spec>;
using version_ptr = std::shared_ptr<const function_version>;

[[nodiscard]] inline std::string version_name(const std::string& function, std::int64_t sequence) {
  return function + "-v" + std::to_string(sequence);
}

/// `orders` for `orders-v3`. Empty if that is not the name of a version.
[[nodiscard]] std::string function_of_version(std::string_view name);

/// What a trigger calls: `orders:prod` for an alias, and `orders:orders-v3` for a version.
[[nodiscard]] inline std::string qualified(const std::string& function,
                                           const std::string& qualifier) {
  return qualifier.empty() ? function : function + ':' + qualifier;
}

/// The function and the qualifier, which may be empty.
[[nodiscard]] std::pair<std::string, std::string> split_qualified(std::string_view name);

/// The kind and key under which the store has it.
[[nodiscard]] std::pair<kind, object_key> place_of(const function_version& version);

/// The package that stands in for a version.
[[nodiscard]] boost::json::object carrier_of(boost::json::object version);
/// The version that a carrier stands in for. A FunctionVersion comes back as it is.
[[nodiscard]] boost::json::object as_version(boost::json::object stored);
/// Null for an ordinary package.
[[nodiscard]] std::shared_ptr<function_version> version_carried_by(const package& carrier,
                                                                   capabilities can);

} // namespace troupe
