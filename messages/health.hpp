// The one verdict on a function, which its conditions, the CLI, the metrics and the console show.
#pragma once

#include "messages/changes.hpp"
#include "resources/conditions.hpp"

namespace troupe {

/// In the order in which they need attention.
enum class function_state : std::uint8_t {
  broken,
  stuck,
  outdated,
  failing,
  building,
  releasing,
  warm,
  idle,
  untried,
};

inline constexpr std::array<std::pair<function_state, std::string_view>, 9> function_states{
    {{function_state::broken, "broken"},
     {function_state::stuck, "stuck"},
     {function_state::outdated, "outdated"},
     {function_state::failing, "failing"},
     {function_state::building, "building"},
     {function_state::releasing, "releasing"},
     {function_state::warm, "warm"},
     {function_state::idle, "idle"},
     {function_state::untried, "untried"}}};

[[nodiscard]] std::string_view name_of(function_state state);

/// A function is stuck once callers have waited this long, and no call has succeeded meanwhile.
inline constexpr std::chrono::seconds stall_time{5};

/// What the pool manager and the routers see of a function now.
struct function_signs {
  std::string load_trouble = {};
  bool has_workers = false;
  bool has_recent_errors = false;
  std::int64_t stalled_callers = 0;
  string_map trouble_by_version = {}; ///< Of those that are called by their own name.
};

struct function_health {
  function_state state = function_state::untried;
  condition ready;    ///< Whether calls can be served.
  condition released; ///< Whether they are served by the function as it is stored.
  std::string reason = {};
  std::string message = {}; ///< What an operator should know first. Empty if all is well.
};

[[nodiscard]] function_health health_of(const resolved_function& function,
                                        const function_signs& signs);

/// Whether MCP clients are offered the tool of the stored function, which must have one.
[[nodiscard]] condition tool_exposure(const release& history);

} // namespace troupe
