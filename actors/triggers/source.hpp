#pragma once

#include "actors/moment.hpp"
#include "actors/triggers/outbox.hpp"
#include "base/json.hpp"
#include "messages/object_feed.hpp"
#include "messages/protocols/background.hpp"
#include "messages/subscription.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/conditions.hpp"

namespace troupe::actors {

/// All that one run of a trigger depends on.
struct trigger_plan {
  kind what = kind::time_trigger;
  std::shared_ptr<const event_trigger> trigger;
  wall_time created = {};
  string_map settings = {}; ///< From the spec, its Secret, annotations and the node's flags.

  [[nodiscard]] const object_meta& meta() const { return trigger->meta; }
  /// Whether an event that keeps failing is given up, instead of being tried for ever.
  [[nodiscard]] bool drops_failed() const {
    const auto setting = settings.find("dropfailed");
    return setting != settings.end() && is_enabled(setting->second);
  }

  [[nodiscard]] function_call blank_call() const {
    return {0, {{meta().key.ns, trigger->spec.function}}};
  }
};

struct connecting {
  bool operator==(const connecting&) const = default;
};
struct connected {
  bool operator==(const connected&) const = default;
};

/// Whether a trigger gets its events.
using source_health = std::variant<connecting, connected, failure>;

/// Converts the trouble that a feed or a subscription reports. Empty text means connected.
[[nodiscard]] inline source_health health_with(const std::string& trouble) {
  return trouble.empty() ? source_health{connected{}} : failure{errc::unavailable, trouble};
}

/// Why a trigger's events do not get through to its function. Both are empty if they do.
struct delivery_trouble {
  std::string reason = {}; ///< For the condition.
  std::string message = {};

  bool operator==(const delivery_trouble&) const = default;
};

/// What a running trigger says of itself.
struct trigger_health {
  std::string uid;
  source_health source;
  std::string position_trouble = {};
  delivery_trouble delivery = {};

  /// The gravest trouble, or empty if none is known.
  [[nodiscard]] std::string trouble() const {
    if (!position_trouble.empty())
      return position_trouble;
    if (const auto* why = std::get_if<failure>(&source))
      return why->message;
    return delivery.message;
  }

  bool operator==(const trigger_health&) const = default;
};

/// Where the events of watches and queues come from. Listeners are called on any thread.
struct event_suppliers {
  std::function<std::unique_ptr<object_feed>(const std::string& ns, const watch_spec&,
                                             store_version after, std::function<void(feed_update)>)>
      open_feed = {};
  std::function<std::unique_ptr<subscription>(subscription_plan, std::function<void(queue_update)>)>
      subscribe = {};
  ledger_service ledger = {};
};

/// What differs between the kinds of trigger. It fills an outbox until that is closed.
class event_source {
public:
  virtual ~event_source() = default;

  /// Comes before all but `set_slots`. `position` is null if none is stored.
  virtual void start(const json::value& position, moment now) = 0;
  /// How many calls the function can take at once.
  virtual void set_slots(std::size_t /*count*/) {}
  virtual void ended(outbox::ended event) = 0;
  /// Reacts to whatever has happened. Returns the latest time at which to call it again.
  [[nodiscard]] virtual time_point advance(moment now) = 0;

  /// The position to store now, if any. `position_written` reports the outcome of the write.
  [[nodiscard]] virtual std::optional<json::object> unsaved_position(time_point /*now*/) {
    return std::nullopt;
  }
  virtual void position_written(bool /*has_succeeded*/) {}

  /// Whether the actor may end, once the outbox is closed and empty.
  [[nodiscard]] virtual bool is_closed() const { return true; }
  [[nodiscard]] virtual source_health health() const { return connected{}; }
  virtual void describe(json::object& /*state*/, moment /*now*/) const {}
};

} // namespace troupe::actors
