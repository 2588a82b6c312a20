#pragma once

#include "cli/node.hpp"

namespace troupe::cli {

/// Sends the node's log to its standard error, with the chosen level and format.
void open_node_log(const node_settings& settings);

} // namespace troupe::cli
