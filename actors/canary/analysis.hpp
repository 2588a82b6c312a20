#pragma once

#include "base/json.hpp"
#include "messages/queries.hpp"
#include "resources/conditions.hpp"
#include "resources/versions.hpp"

#include <optional>

// A canary's decisions. docs/canaries.md has the rules.
namespace troupe::actors {

/// By router node.
using counts_by_node = std::map<std::string, call_counts>;

[[nodiscard]] call_counts growth_of(const counts_by_node& now, const counts_by_node& before);

struct observations {
  bool is_first = false; ///< No interval has passed yet.
  call_counts growth = {};
  std::string silent_node = {};
};

struct verdict {
  enum class state : std::uint8_t { in_progress, no_trigger, succeeded, failed, aborted };

  state is = state::in_progress;
  std::string message;
  bool has_changes = false;

  [[nodiscard]] bool is_final() const {
    return is != state::in_progress && is != state::no_trigger;
  }
};

// Each decides the canary's next step, and applies it to the object that holds the weights.
[[nodiscard]] verdict judge(const canary& config, json::object& trigger, const observations& found);
[[nodiscard]] verdict judge_alias(const canary& config, json::object& alias,
                                  const observations& found);
[[nodiscard]] verdict judge_version(const canary& config, json::object& version,
                                    const observations& found);

/// The canary of a version that asks for one, as after `troupe deploy --canary`.
[[nodiscard]] canary canary_of(const function_version& version);

[[nodiscard]] status_report report_on(const canary& config, const verdict& latest);

} // namespace troupe::actors
