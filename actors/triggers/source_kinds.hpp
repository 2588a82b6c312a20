#pragma once

#include "actors/triggers/source.hpp"

namespace troupe::actors {

// Each source keeps references to its arguments, which must outlive it.
using source_maker = std::unique_ptr<event_source>(const trigger_plan& plan, outbox& events,
                                                   const event_suppliers& suppliers,
                                                   const actor_executor& on_actor);
source_maker make_timer, make_watch, make_queue;

struct source_kind {
  kind what;
  const char* noun;
  source_maker* make;
  bool has_position;        ///< Whether we store how far it has come. A broker keeps its own.
  const char* condition;    ///< Fission's name for `Ready` on this kind.
  const char* unreachable;  ///< The condition's reason while no events can come.
  const char* when_failing; ///< What to say while an event keeps failing, with `{}` for the cause.
  const char* when_calls_fail; ///< What to say, before the cause, while no call succeeds.
};

inline constexpr std::array source_kinds{
    source_kind{kind::time_trigger, "timer", make_timer, true, "Scheduled", "", "{}",
                "its last run failed"},
    source_kind{kind::watch_trigger, "watch", make_watch, true, "Subscribed", "WatchStartFailed",
                "an event keeps failing, and later ones wait ({}); mend the function, or annotate "
                "the trigger with troupe/drop-failed=true",
                "its calls keep failing"},
    source_kind{kind::queue_trigger, "queue", make_queue, false, "BindingReady",
                "BrokerUnavailable",
                "a message keeps failing, and stays at the broker ({}); mend the function, set an "
                "errorTopic, or set dropFailed=true in the metadata",
                "its calls keep failing"},
};

[[nodiscard]] inline const source_kind& source_of(const trigger_plan& plan) {
  return *std::ranges::find(source_kinds, plan.what, &source_kind::what);
}

[[nodiscard]] inline std::string title_of(const trigger_plan& plan) {
  return source_of(plan).noun + (' ' + plan.meta().key.text());
}

} // namespace troupe::actors
