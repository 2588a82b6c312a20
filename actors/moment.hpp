#pragma once

#include "base/time.hpp"

namespace troupe::actors {

struct moment {
  time_point steady;
  wall_time wall;
};

} // namespace troupe::actors
