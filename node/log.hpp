#pragma once

#include "node/settings.hpp"

namespace troupe::node {

/// Sends the node's log to its standard error, with the chosen level and format.
void open_node_log(const node_settings& settings);

} // namespace troupe::node
