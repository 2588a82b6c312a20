#pragma once

#include "messages/resources.hpp"

#include <algorithm>

namespace troupe {

[[nodiscard]] inline bool concerns_cors(const finding& found) {
  return found.field.starts_with("spec.corsConfig");
}

/// A bad `corsConfig` only has no effect, since earlier releases stored any and served its route.
[[nodiscard]] inline bool can_be_served(const http_trigger& trigger) {
  return std::ranges::all_of(trigger.findings, [](const finding& found) {
    return found.level == finding::severity::ignored || concerns_cors(found);
  });
}

} // namespace troupe
