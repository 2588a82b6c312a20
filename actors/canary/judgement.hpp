#pragma once

#include "messages/conditions.hpp"
#include "messages/json.hpp"

#include <optional>

// A canary's decisions. docs/canaries.md has the rules.
namespace troupe::actors {

struct call_counts {
  std::string tally = {}; ///< A router that restarts counts anew, under another one.
  std::int64_t calls = 0;
  std::int64_t failures = 0;
};

/// By router node.
using counts_by_node = std::map<std::string, call_counts>;

[[nodiscard]] call_counts growth_of(const counts_by_node& now, const counts_by_node& before);

struct findings {
  bool is_first = false; ///< No interval has passed yet.
  call_counts growth = {};
  std::string silent_node = {};
};

struct verdict {
  enum class state : std::uint8_t { in_progress, no_trigger, succeeded, failed, aborted };

  state is = state::in_progress;
  std::string message;
  bool changes_trigger = false;

  [[nodiscard]] bool is_final() const { return is >= state::succeeded; }
};

/// Makes its change in `trigger`.
[[nodiscard]] verdict judge(const canary& config, json::object& trigger, const findings& found);

[[nodiscard]] status_report report_on(const canary& config, const verdict& latest);

} // namespace troupe::actors
