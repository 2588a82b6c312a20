// Which version of a function is live, what its aliases name, and which versions have expired.
#pragma once

#include "messages/changes.hpp"

#include <functional>

namespace troupe::actors {

/// Joins a version of the function with its environment, secrets and config maps.
using version_joiner = std::function<resolved_function(const version_ptr&)>;

/// Returns what serves the function's calls, and notes in `history` how far `declared` has come.
/// `history.versions` must be filled in.
[[nodiscard]] resolved_function choose_live(resolved_function declared, const version_joiner& join,
                                            release& history);

[[nodiscard]] resolved_alias resolve_alias(std::shared_ptr<const function_alias> source,
                                           const release& history);

/// Needs `live`, `aliases` and `in_use`.
[[nodiscard]] std::vector<version_ptr> expired_versions(const release& history);

/// By the name that is called.
[[nodiscard]] std::map<std::string, traffic_split> splits_of(const release& history);

} // namespace troupe::actors
