#pragma once

#include "cli/command.hpp"
#include "node/settings.hpp"

// The settings of `serve` that docs/edge.md describes.
namespace troupe::cli {

[[nodiscard]] flags edge_flags();

/// Call this after `settings.cluster`, `settings.listen` and `settings.clients` are set.
void read_edge_settings(const arguments& args, node::node_settings& settings);

} // namespace troupe::cli
