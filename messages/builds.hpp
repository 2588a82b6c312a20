#pragma once

#include "resources/builds.hpp"

#include <set>

// What a launcher is asked to do about builds.
namespace troupe {

/// The build's output goes to the log that is kept under the package's uid.
struct run_build {
  std::string id;
  std::shared_ptr<const package> code;
  std::shared_ptr<const environment> env;
  std::vector<std::string> command;
  duration timeout{};

  /// To be kept with the cache that this build leaves for the package's next one.
  [[nodiscard]] std::string cache_label() const {
    return env->spec.builder.digest + '-' + code->spec.build->content;
  }
  /// A cache serves edits. Whoever builds the same source again wants fresh dependencies.
  [[nodiscard]] bool can_use_cache(std::string_view label) const {
    return label.starts_with(env->spec.builder.digest + '-') && label != cache_label();
  }
};

/// Drops the build cache of a package that is gone.
struct forget_build_cache {
  std::string uid;
};

struct build_result {
  std::string archive; ///< Its id in storage. Empty if the build failed.
  std::string reason;  ///< Why the build failed.
  std::string log;
};

/// Ends every build but these.
struct keep_builds {
  std::set<std::string> ids;
};

} // namespace troupe
