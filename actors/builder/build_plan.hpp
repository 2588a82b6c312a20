#pragma once

#include "messages/builds.hpp"
#include <optional>
#include <string>
#include <variant>
#include <vector>

// The builder's decisions. Each looks only at a package as it is stored, and each write names the
// version that it was decided on, so a stale view or a restart can do no harm.

namespace troupe::actors {

/// A build that counts against the node's limit of concurrent builds.
struct build_run {
  std::string id;
  std::string package_uid;
  std::string content;
  std::string attempt;
  std::string replaces; ///< The digest of the deployment at its start.
  bool is_started = false;
  std::optional<build_result> result = {};
};

namespace build_step {

struct rest {};
/// As `rest`, until another build ends.
struct await_place {};
struct take_place {
  std::string attempt;
  std::string replaces;
};
/// Stops the build if it still runs.
struct leave_place {};
struct start {
  std::vector<std::string> command;
};
struct write_status {
  build_status status;
  std::optional<std::string> log = {}; ///< Replaces the stored one.
};
struct write_deployment {
  std::string archive;
  std::string built_from;
};

using any =
    std::variant<rest, await_place, take_place, leave_place, start, write_status, write_deployment>;

} // namespace build_step

/// `env` and `run` are null if there is none. Ask again once the step is done.
[[nodiscard]] build_step::any next_step(const package& code, const environment* env,
                                        const build_run* run, bool has_free_place,
                                        bool counts_cut_offs = true);

} // namespace troupe::actors
