#pragma once

#include "dispatch/route_table.hpp"
#include "resources/conditions.hpp"

#include <map>
#include <set>

namespace troupe::actors {

/// Turns triggers and functions into a route table, and says of each trigger whether it is served.
class route_builder {
public:
  struct outcome {
    std::vector<dispatch::board_ptr> boards; ///< Those that are new, changed or deleted.
    std::vector<status_report> reports;
  };

  /// Takes over the boards in a predecessor's table, and with them its leases. New boards get
  /// `owner`.
  route_builder(const dispatch::route_table& inherited, dispatch::slot_board::alert owner);

  [[nodiscard]] outcome apply(const changes& batch);

  [[nodiscard]] const dispatch::route_table& table() const { return table_; }

  /// Null for an unknown or deleted function.
  [[nodiscard]] dispatch::board_ptr board(const std::string& function_uid) const;

  [[nodiscard]] std::size_t function_count() const { return boards_.size(); }
  [[nodiscard]] std::size_t trigger_count() const { return triggers_.size(); }

private:
  struct entry {
    std::shared_ptr<const http_trigger> trigger;
    dispatch::route_ptr served; ///< Null while it is not in the table.
    std::map<std::string, std::shared_ptr<dispatch::call_counter>> counters = {}; ///< By function.
  };

  void set_function(const object_key& key, const function_ptr& function, outcome& result);
  void set_trigger(const object_key& key, const std::shared_ptr<const http_trigger>& trigger);
  void set_secret(const object_key& key, const file_set* secret);
  void serve_again(const object_key& function);
  /// The boards behind a name. None if it, or any of them, does not exist.
  [[nodiscard]] dispatch::board_choice choice_for(const object_key& function) const;
  /// The same for all of a trigger's functions.
  [[nodiscard]] dispatch::board_choice boards_for(entry& known) const;
  void unserve(entry& known);
  void serve(entry& known);
  [[nodiscard]] status_report report(const entry& known) const;
  [[nodiscard]] condition admission_of(const entry& known) const;

  dispatch::slot_board::alert owner_;
  dispatch::route_table table_;
  std::map<std::string, std::pair<object_key, dispatch::board_ptr>> boards_; ///< By uid.
  std::map<object_key, std::shared_ptr<const traffic_split>> splits_;
  std::map<object_key, entry> triggers_;
  std::map<object_key, std::set<object_key>> triggers_of_function_;
  std::map<std::string, std::set<object_key>> served_at_; ///< By host and path.
  std::map<object_key, std::string> locators_;            ///< Of the Secrets that are credentials.
  std::set<object_key> to_report_;
};

} // namespace troupe::actors
