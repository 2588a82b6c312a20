#pragma once

#include "cli/command.hpp"
#include "cli/node.hpp"

// The settings of `serve` that docs/edge.md describes.
namespace troupe::cli {

[[nodiscard]] flags edge_flags();

/// Comes after `settings.cluster` and `settings.clients` are set.
void read_edge_settings(const arguments& args, node_settings& settings);

} // namespace troupe::cli
