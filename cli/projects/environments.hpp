#pragma once

#include "cli/apps/languages.hpp"
#include "cli/client.hpp"

namespace troupe::cli {

/// Marks an environment that a deploy made. Projects share it, and the last to go removes it.
inline constexpr std::string_view made_by_deploy_annotation = "troupe/made-by-deploy";

/// The name of an environment for that language, or with null for plain programs. If the namespace
/// has none that fits, one is added to `missing`, with the variables of `--builder-env`.
[[nodiscard]] std::string choose_environment(const arguments& args, const client& node,
                                             const language* written_in, bool needs_builder,
                                             std::vector<json::object>& missing);

/// The environments that deploys made, and that nothing uses any more.
[[nodiscard]] std::vector<std::string> abandoned_environments(const client& node);

} // namespace troupe::cli
