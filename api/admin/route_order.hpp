#pragma once

#include "resources/resources.hpp"

#include <span>

namespace troupe::api {

struct route_place {
  std::size_t index = 0;    ///< Among the given triggers.
  bool is_own_path = false; ///< The place is only for a prefix's own path, not for what is below.
};

/// The triggers in an order in which a request takes the first that fits. A prefix such as `/a`
/// counts as exact for `/a` itself, so it has two places if no single one would be true.
[[nodiscard]] std::vector<route_place> match_order(std::span<const http_trigger* const> triggers);

} // namespace troupe::api
