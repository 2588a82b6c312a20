#pragma once

#include "node/seams.hpp"

namespace troupe::node {

/// Wires a node together, and runs it until it is asked to stop, across any restarts. Throws if it
/// cannot start, or if its supervisor dies. A predecessor hears of that too, also if it comes from
/// `read_settings`. `adjust` may replace parts of the seams before any actor starts.
void run_node(const std::function<node_settings()>& read_settings,
              const std::function<void(seams&)>& adjust = {});

} // namespace troupe::node
