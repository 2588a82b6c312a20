#pragma once

#include "messages/nodes.hpp"
#include "messages/objects.hpp"
#include "messages/queries.hpp"
#include "messages/workers.hpp"

#include <functional>
#include <memory>

namespace caf {
class actor_system;
}

namespace troupe {
struct adjust_scaling;
struct fleet_survey;
struct node_directory;
struct node_list;
struct workers_measured;
} // namespace troupe

namespace troupe::api {

class actor_tree;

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
                    duration max_wait) const;

  /// The same, and then until the functions that the object concerns have no release under way.
  void await_release(kind what, const object_key& key, store_version version,
                     duration max_wait) const;
  /// Whether the watcher and its listeners caught up with the store within `max_wait`.
  [[nodiscard]] bool await_first_sync(duration max_wait) const;

  /// Has the store take in what another process has written, and follow it from now on.
  void follow_company() const;

  /// Every object, as the watcher has it.
  [[nodiscard]] std::shared_ptr<const changes> catalog() const;

  [[nodiscard]] bool holds_pool_role() const;

  // These need the pool role.
  [[nodiscard]] fleet_survey survey(const std::string& function_uid) const;
  [[nodiscard]] workers_measured measure(const std::string& function_uid) const;
  [[nodiscard]] std::size_t recycle(const object_key& function) const;
  void adjust(const adjust_scaling& order) const;

  [[nodiscard]] actor_tree actors(const std::vector<std::string>& kinds = {}) const;

  /// Kills the actor, for its supervisor to restart. Throws `errc::not_found` if there is none, and
  /// `errc::unavailable` if it is stuck in a message and so cannot end yet.
  void restart_actor(const std::string& actor_kind, const std::string& name) const;

  [[nodiscard]] node_list nodes() const;

  /// Sends the query over the link to that node.
  [[nodiscard]] node_reply send_to(const std::string& node, node_query query,
                                   duration max_wait) const;

  /// Tells the triggers and the dispatcher to finish their open calls and stop. Returns how many
  /// triggers and stored calls still run.
  [[nodiscard]] std::size_t retire_triggers() const;

  /// Tells the other nodes that this one ends, and waits a moment for them to hear it.
  void announce_leave(bool is_drained) const;

private:
  caf::actor_system* system_;
  std::string name_;
  directory_source directory_;
};

} // namespace troupe::api
