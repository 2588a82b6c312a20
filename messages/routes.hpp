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

/// Equal for triggers that compete for the same requests.
[[nodiscard]] inline std::string address_of(const trigger_spec& spec) {
  return spec.host + ' ' + std::to_string(static_cast<int>(spec.path.reach())) + spec.path.shape();
}

[[nodiscard]] inline std::string missing_function_message(const std::string& name) {
  return "Function '" + name + "' does not exist";
}

[[nodiscard]] inline std::string conflict_message(const object_key& older) {
  return "the older trigger " + older.text() + " has the same host, path and method";
}

} // namespace troupe
