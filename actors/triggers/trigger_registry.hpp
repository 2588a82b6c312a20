#pragma once

#include "actors/triggers/source.hpp"
#include "messages/changes.hpp"

namespace troupe::actors {

/// For queue triggers that name no server.
struct own_broker {
  std::string type = {};
  string_map settings = {}; ///< By their canonical names. Empty if the node has none.
};

/// Knows the timers, watches and queue triggers, and what each needs in order to run.
class trigger_registry {
public:
  struct entry {
    trigger_plan plan;
    std::optional<obstacle> blocked = {}; ///< If set, the trigger gets no actor.
    std::size_t slots = 0;                ///< Of its function. Zero if that is missing.
  };

  explicit trigger_registry(own_broker broker) : own_broker_{std::move(broker)} {}

  /// Returns the uids of the entries that came, changed or went.
  [[nodiscard]] std::set<std::string> apply(const changes& batch, wall_time now);

  /// Null for a trigger that is gone.
  [[nodiscard]] const entry* find(const std::string& uid) const;
  [[nodiscard]] std::set<std::string> uids() const;
  [[nodiscard]] std::size_t count(kind what) const;

  /// Why each blocked trigger cannot run, by its title.
  [[nodiscard]] json::object obstacles() const;

private:
  void set(kind what, const change<event_trigger>& news, wall_time now,
           std::set<std::string>& touched);
  /// Returns whether anything changed.
  bool resolve(entry& one) const;
  [[nodiscard]] std::optional<obstacle> gather_settings(const event_trigger& trigger,
                                                        string_map& settings) const;

  own_broker own_broker_;
  std::map<std::string, entry> entries_;
  std::map<std::pair<kind, object_key>, std::string> uids_;
  std::map<object_key, std::size_t> function_slots_;
  std::map<object_key, std::shared_ptr<const file_set>> secrets_;
};

/// The one verdict on a trigger. Its status, the admin API and the metrics all repeat it.
[[nodiscard]] condition readiness(const trigger_registry::entry& trigger,
                                  const trigger_health& health);

[[nodiscard]] status_report report_on(const trigger_registry::entry& trigger,
                                      const trigger_health& health);

} // namespace troupe::actors
