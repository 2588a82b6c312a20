#pragma once

#include "messages/changes.hpp"

namespace troupe {

/// What the ledger needs to know of functions and triggers. It holds only those that differ from
/// the defaults, so a copy is cheap.
class delivery_catalog {
public:
  using trigger_ptr = std::shared_ptr<const event_trigger>;

  struct difference {
    bool has_changed = false;
    std::vector<object_key> abandoned_keyspaces = {}; ///< Those of functions that were deleted.
  };

  /// `max_workers` is the installation's limit.
  explicit delivery_catalog(std::size_t max_workers = scaling_policy{}.max_workers);

  difference apply(const changes& batch);

  /// Its `concurrency` is never zero. A function that does not exist has the defaults.
  [[nodiscard]] const invocation_policy& policy_of(const object_key& function) const;

  struct turn_settings {
    std::optional<keyed_spec> keyed = {};
    bool is_workflow = false;

    bool operator==(const turn_settings&) const = default;
  };

  /// Those of the live version.
  [[nodiscard]] const turn_settings& turns_of(const object_key& function) const;

  /// Null unless it is the trigger of a built-in topic.
  [[nodiscard]] trigger_ptr find_trigger(const object_key& trigger) const;
  [[nodiscard]] std::vector<trigger_ptr> receivers_of(const object_key& topic) const;

  /// The smallest quotas and lifetime among its functions. Nothing if it has no function.
  [[nodiscard]] std::optional<state_spec> limits_of(const object_key& keyspace) const;
  [[nodiscard]] bool claims(const object_key& function, std::string_view keyspace) const;
  /// The keyspace that would be erased if the function were deleted.
  [[nodiscard]] std::optional<object_key> keyspace_held_by(const object_key& function) const;

private:
  struct function_entry {
    invocation_policy policy;
    std::vector<state_spec>
        states; ///< As declared, and then that of the live version if it differs.
    bool retains_state = false;
    turn_settings turns = {};

    bool operator==(const function_entry&) const = default;
  };

  [[nodiscard]] invocation_policy policy_in(const function_spec& spec) const;
  [[nodiscard]] const function_entry& entry_of(const object_key& function) const;
  void update(const object_key& function, const release* history, difference& result);

  std::size_t max_workers_;
  function_entry usual_;
  std::map<object_key, function_entry> functions_;
  std::map<object_key, trigger_ptr> triggers_;
};

} // namespace troupe
