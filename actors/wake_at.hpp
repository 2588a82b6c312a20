#pragma once

#include "base/time.hpp"

namespace troupe::actors {

/// The effect by which a state machine asks for its `advance` to be called.
struct wake_at {
  time_point when;
};

} // namespace troupe::actors
