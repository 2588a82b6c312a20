#include "messages/health.hpp"

#include "resources/builds.hpp"

#include <fmt/format.h>

namespace troupe {

namespace {

using enum condition::truth;

/// The record of the last load. Null if there was none with the present secrets and runtime.
const release_record* last_load_of(const resolved_function& function) {
  const auto* record = function.version ? &function.version->spec.record : nullptr;
  return record != nullptr && record->revision == function.revision ? record : nullptr;
}

condition readiness(const resolved_function& function, const function_signs& signs) {
  if (function.blocked)
    return {"Ready", no, function.blocked->reason, function.blocked->message};
  if (!signs.load_trouble.empty())
    return {"Ready", no, "LoadFailed", signs.load_trouble};
  if (signs.has_workers || function.source->spec.is_static())
    return {"Ready", yes, "Available", ""};
  const auto* last = last_load_of(function);
  if (last == nullptr)
    return {"Ready", yes, "Untried", "its code has not been loaded yet"};
  if (!last->message.empty())
    return {"Ready", no, "LoadFailed", last->message};
  return {"Ready", yes, "Available", ""};
}

condition progress(const resolved_function& function, bool is_ready) {
  constexpr const char* type = "Released";
  static const release none;
  const auto& history = function.history ? *function.history : none;
  const auto live = function.version ? function.version->meta.key.name : "";
  const auto meanwhile = live.empty() || !is_ready ? "" : "; " + live + " serves";
  const auto build = history.code ? history.code->spec.build : nullptr;
  if (history.why_failed)
    return {type, no, history.why_failed->reason, history.why_failed->message + meanwhile};
  if (history.candidate) {
    const auto& next = *history.candidate->version;
    if (history.phase == release_phase::canary)
      return {type, unknown, "Canary", next.spec.record.message};
    return {type, unknown, "Loading", next.meta.key.name + " is loading" + meanwhile};
  }
  if (build && !is_build_over(*history.code))
    return {type, unknown, "PackageBuildPending", "the package is being built" + meanwhile};
  if (build && build->status.phase == build_phase::failed)
    return {type, no, "PackageBuildFailed",
            "the package failed to build: " + build->status.message + meanwhile};
  if (history.phase == release_phase::storing)
    return {type, unknown, "Loading", "a new version is being stored" + meanwhile};
  if (function.blocked)
    return {type, no, function.blocked->reason, function.blocked->message};
  return {type, yes, "Live", live};
}

} // namespace

std::string_view name_of(function_state state) {
  return std::ranges::find(function_states, state, [](auto& one) { return one.first; })->second;
}

function_health health_of(const resolved_function& function, const function_signs& signs) {
  using enum function_state;
  const auto ready = readiness(function, signs);
  const auto released = progress(function, ready.status == yes);
  const auto because = [&](function_state state, const condition& why) {
    return function_health{state, ready, released, why.reason, why.message};
  };
  if (ready.status == no)
    return because(ready.reason == "PackageBuildPending" ? building : broken, ready);
  for (const auto& [version, trouble] : signs.trouble_by_version)
    if (function.history && function.history->in_use.contains(version))
      return {broken, ready, released, "VersionLoadFailed",
              fmt::format("{}, which an alias or a trigger names, does not load: {}", version,
                          trouble)};
  if (signs.stalled_callers > 0)
    return {stuck, ready, released, "Stuck",
            "callers have waited for over " + format_duration(stall_time) +
                ", and no call has succeeded meanwhile"};
  if (released.status == no)
    return because(outdated, released);
  const auto quiet = released.status == yes ? condition{} : released;
  if (signs.has_recent_errors)
    return because(failing, quiet);
  if (released.status == unknown)
    return because(released.reason == "PackageBuildPending" ? building : releasing, released);
  if (ready.reason == "Untried")
    return because(untried, quiet);
  return because(signs.has_workers ? warm : idle, quiet);
}

condition tool_exposure(const release& history) {
  using enum condition::truth;
  constexpr const char* type = "ToolExposed";
  const auto& tool = *history.declared->spec.tool;
  if (const auto* blocker = history.declared->blocker())
    return {type, no, reason_for(*blocker), blocker->text()};
  if (history.tool_taken_by)
    return {type, no, "ToolNameConflict",
            "the function " + history.tool_taken_by->text() + " has a tool named " + tool.name};
  if (!tool.alias.empty() && std::ranges::none_of(history.aliases, [&](const resolved_alias& one) {
        return one.source->spec.name == tool.alias && one.primary;
      }))
    return {type, no, "AliasNotFound", "the function has no alias " + tool.alias};
  return {type, yes, "ToolExposed", ""};
}

} // namespace troupe
