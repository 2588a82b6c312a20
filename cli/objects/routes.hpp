#pragma once

#include "cli/objects/rollout.hpp"
#include "resources/resources.hpp"

// All namespaces share one table, in which the older of two equal routes hides the other.

namespace troupe::cli {

[[nodiscard]] http_trigger read_route(const json::object& trigger);

/// Whether two routes at the same address would both take some request.
[[nodiscard]] inline bool share_a_method(const http_trigger& one, const http_trigger& other) {
  return (one.spec.methods & other.spec.methods) != 0;
}

/// The routes among `steps` that would hide one of the installation's others, or be hidden by it,
/// each with a sentence that names the other.
[[nodiscard]] std::map<object_key, std::string>
conflicts_in(const client& node, const std::vector<rollout::step>& steps);

/// Equal for any two routes between which only their age could decide.
[[nodiscard]] std::string tie_group_of(const http_trigger& route);

} // namespace troupe::cli
