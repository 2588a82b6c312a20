#pragma once

#include "resources/resources.hpp"
#include "resources/versions.hpp"

#include <algorithm>

namespace troupe {

[[nodiscard]] inline bool concerns_cors(const finding& found) {
  return found.field.starts_with("spec.corsConfig");
}

[[nodiscard]] inline bool concerns_access(const finding& found) {
  return found.field.starts_with("spec.access") || found.field.starts_with("spec.rateLimit");
}

[[nodiscard]] inline bool has_invalid_guard(const http_trigger& trigger) {
  return std::ranges::any_of(trigger.findings, concerns_access);
}

/// A route with a guard refuses its calls when it cannot work. Otherwise they would go to a wider
/// route of the same app, which may be public.
[[nodiscard]] inline bool must_keep_its_place(const http_trigger& trigger) {
  return (trigger.spec.needs_credentials() || has_invalid_guard(trigger)) &&
         std::ranges::none_of(trigger.findings, [](const finding& found) {
           return found.field == "spec.relativeurl" || found.field == "spec.prefix";
         });
}

/// A bad `corsConfig` refuses every other origin, and its route still serves.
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
  const auto [function, qualifier] = split_qualified(name);
  return "Function '" + function +
         (qualifier.empty() ? "' does not exist" : "' has no alias or version '" + qualifier + "'");
}

[[nodiscard]] inline std::string conflict_message(const object_key& older) {
  return "the older trigger " + older.text() + " has the same host, path and method";
}

} // namespace troupe
