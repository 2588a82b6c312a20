#pragma once

#include "dispatch/persistent_map.hpp"
#include "dispatch/slot_board.hpp"
#include "messages/digest.hpp"
#include "messages/resources.hpp"

#include <atomic>

namespace troupe::dispatch {

/// The calls that a route has passed to one of its functions on this node.
struct call_tally {
  const std::uint64_t id = random_number(); ///< Counts can only be compared under the same one.
  std::atomic<std::uint64_t> calls = 0;
  std::atomic<std::uint64_t> failures = 0;
};

/// A trigger whose functions all exist.
struct route {
  std::shared_ptr<const http_trigger> trigger;
  std::vector<board_ptr> boards; ///< One for each of the trigger's functions.

  /// Likewise, for canaries to judge by. Empty unless there are several.
  std::vector<std::shared_ptr<call_tally>> tallies = {};
  const cors_policy* cors = nullptr; ///< The trigger's, if it is valid.

  /// Chooses an index by weight.
  [[nodiscard]] std::size_t pick(std::uint64_t random) const;
};

using route_ptr = std::shared_ptr<const route>;

struct route_match {
  const route* found = nullptr;
  bool path_known = false; ///< Some route has this path, if only for other methods.
};

/// Whether `a` was created before `b`. Namespace and name settle a tie.
[[nodiscard]] bool is_older(const http_trigger& a, const http_trigger& b);

/// Orders triggers as `route_table::match` prefers them, except that a prefix also counts as exact
/// for a request that ends where it does.
[[nodiscard]] bool is_tried_before(const http_trigger& a, const http_trigger& b);

/// Where requests go. Copies share their structure, so the router actor can publish one after
/// every change at a cost that does not grow with the number of routes.
class route_table {
public:
  void add(const route_ptr& added);
  void remove(const route_ptr& removed);

  /// A null board removes the function.
  void set_function(const object_key& key, board_ptr board);

  /// Routes for `host` come before those for any host. Within each, exact routes come before
  /// prefixes, a deeper prefix before a shorter one, a literal before a template, and then the
  /// older trigger first.
  [[nodiscard]] route_match match(std::string_view host, const request_path& path,
                                  method_set method) const;

  /// Null if there is no such function.
  [[nodiscard]] const board_ptr& function(const object_key& key) const;

  /// Null unless that trigger is served, and has that function among several.
  [[nodiscard]] std::shared_ptr<const call_tally> tally(const object_key& trigger,
                                                        const std::string& function) const;

  template <class Visit>
  void for_each_function(Visit visit) const {
    functions_.for_each(visit);
  }

private:
  struct node;
  using node_ptr = std::shared_ptr<const node>;

  static node_ptr toggled(const node_ptr& old, std::span<const path_template::step> steps,
                          const route_ptr& target, bool present);
  void toggle(const route_ptr& target, bool present);

  persistent_map<node_ptr> hosts_; ///< The empty name stands for any host.
  persistent_map<board_ptr> functions_;
  persistent_map<route_ptr> weighted_;
};

} // namespace troupe::dispatch
