#pragma once

#include "messages/inspect.hpp"

#include <cstdint>
#include <string>

namespace troupe {

/// Where something listens.
struct endpoint {
  std::string address;    ///< An IP address, or the path of a Unix socket.
  std::uint16_t port = 0; ///< Zero for a Unix socket.
};

TROUPE_INSPECT(endpoint, x.address, x.port)

} // namespace troupe
