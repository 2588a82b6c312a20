#pragma once

#include "messages/nodes.hpp"
#include "messages/objects.hpp"
#include "messages/workers.hpp"

#include <functional>
#include <memory>

namespace caf {
class actor_system;
}

namespace troupe {
struct fleet_survey;
struct node_directory;
struct node_list;
} // namespace troupe

namespace troupe::api {

class actor_census;

/// Asks the node's actors from a thread that may block. A failure is thrown.
class node_client {
public:
  using directory_source = std::function<std::shared_ptr<const node_directory>()>;

  node_client(caf::actor_system& system, std::string name, directory_source directory)
      : system_{&system}, name_{std::move(name)}, directory_{std::move(directory)} {}

  [[nodiscard]] const std::string& name() const { return name_; }

  [[nodiscard]] stored_object get(const get_object& request) const;
  [[nodiscard]] object_page list(const list_objects& request) const;
  [[nodiscard]] stored_object write(const write_object& request) const;
  [[nodiscard]] object_events watch(const watch_objects& request) const;
  [[nodiscard]] log_lines read(const read_log& request) const;

  /// Returns once the router and the pool manager have acted on that version of the object, or
  /// with zero on its removal, and their conditions can be read. Outlasts a restart of any of them.
  void await_effect(kind what, const object_key& key, store_version version,
                    duration patience) const;

  /// Whether they came to know all that is stored within that time.
  [[nodiscard]] bool await_first_sync(duration patience) const;

  /// Every object, as the watcher has it.
  [[nodiscard]] std::shared_ptr<const changes> catalog() const;

  [[nodiscard]] bool holds_pool_role() const;

  // These need the pool role.
  [[nodiscard]] fleet_survey survey(const std::string& function_uid) const;
  [[nodiscard]] std::size_t recycle(const object_key& function) const;

  [[nodiscard]] actor_census census(const std::vector<std::string>& kinds = {}) const;

  /// Kills the actor, for its supervisor to restart. Throws `errc::not_found` if there is none, and
  /// `errc::unavailable` if it is too stuck to die now.
  void restart_actor(const std::string& actor_kind, const std::string& name) const;

  [[nodiscard]] node_list nodes() const;

  /// Has that node's admin API answer. `fetch_from` throws unless it succeeds.
  [[nodiscard]] admin_response send_to(const std::string& node, admin_request request,
                                       duration patience) const;
  [[nodiscard]] std::string fetch_from(const std::string& node, std::string target,
                                       duration patience, std::string method = "GET") const;

  /// Has the triggers finish what they have begun, and returns how many are still at it.
  [[nodiscard]] std::size_t retire_triggers() const;

  /// Tells the other nodes that this one ends, and waits a moment for them to hear it.
  void say_goodbye(bool is_drained) const;

private:
  caf::actor_system* system_;
  std::string name_;
  directory_source directory_;
};

} // namespace troupe::api
