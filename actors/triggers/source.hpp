#pragma once

#include "actors/triggers/outbox.hpp"
#include "messages/conditions.hpp"
#include "messages/json.hpp"
#include "messages/triggers/object_feed.hpp"
#include "messages/triggers/subscription.hpp"

namespace troupe::actors {

struct moment {
  time_point steady;
  wall_time wall;
};

/// All that one run of a trigger depends on.
struct trigger_plan {
  kind what = kind::time_trigger;
  std::shared_ptr<const event_trigger> trigger;
  wall_time created = {};
  string_map settings = {}; ///< A queue's, from all their places.

  [[nodiscard]] const object_meta& meta() const { return trigger->meta; }
  [[nodiscard]] bool has_position() const { return what != kind::queue_trigger; }
  [[nodiscard]] const char* noun() const {
    if (what == kind::time_trigger)
      return "timer";
    return what == kind::watch_trigger ? "watch" : "queue";
  }
  [[nodiscard]] std::string title() const { return noun() + (' ' + meta().key.text()); }
  [[nodiscard]] function_call blank_call() const {
    return {0, meta().key.ns, trigger->spec.function};
  }
};

/// Where the events of watches and queues come from. Listeners are called on any thread.
struct event_suppliers {
  std::function<std::unique_ptr<object_feed>(const std::string& ns, const watch_spec&,
                                             store_version after, std::function<void(feed_news)>)>
      open_feed = {};
  std::function<std::unique_ptr<subscription>(subscription_plan, std::function<void(queue_news)>)>
      subscribe = {};
};

/// Has the source's actor do the work, unless that has ended. For any thread.
using actor_executor = std::function<void(std::function<void()>)>;

/// What differs between the kinds of trigger. It fills an outbox until that is closed.
class event_source {
public:
  virtual ~event_source() = default;

  /// Comes before all but `set_slots`. `position` is null if none is stored.
  virtual void start(const json::value& position, moment now) = 0;
  /// How many calls the function can take at once.
  virtual void set_slots(std::size_t /*count*/) {}
  virtual void ended(outbox::ended event) = 0;
  /// Follows whatever has happened. Returns when to call it again in any case.
  [[nodiscard]] virtual time_point advance(moment now) = 0;

  /// What should be stored now, until `position_written` says that the last one given has been.
  [[nodiscard]] virtual std::optional<json::object> unsaved_position(time_point /*now*/) {
    return std::nullopt;
  }
  virtual void position_written(bool /*has_succeeded*/) {}

  /// Whether the actor may end, once the outbox is closed and empty.
  [[nodiscard]] virtual bool has_let_go() const { return true; }
  /// Why it gets no events, or empty if it does. Nothing while that is not known.
  [[nodiscard]] virtual std::optional<std::string> trouble() const { return ""; }
  virtual void describe(json::object& /*state*/) const {}
};

// Each keeps its references.
[[nodiscard]] std::unique_ptr<event_source> make_timer(const trigger_plan& plan, outbox& events);
[[nodiscard]] std::unique_ptr<event_source> make_watch(const trigger_plan& plan, outbox& events,
                                                       const event_suppliers& suppliers,
                                                       actor_executor on_actor);
[[nodiscard]] std::unique_ptr<event_source> make_queue(const trigger_plan& plan, outbox& events,
                                                       const event_suppliers& suppliers,
                                                       actor_executor on_actor);

} // namespace troupe::actors
