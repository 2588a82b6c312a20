#pragma once

#include "base/digest.hpp"
#include "dispatch/persistent_map.hpp"
#include "dispatch/slot_board.hpp"
#include "messages/calls.hpp"
#include "resources/resources.hpp"

#include <atomic>
#include <set>

namespace troupe {
struct credential;
}

namespace troupe::dispatch {

/// The calls that a route has passed to one of its functions on this node.
struct call_counter {
  const std::uint64_t id = random_number(); ///< Counts compare only under the same id.
  std::atomic<std::uint64_t> calls = 0;
  std::atomic<std::uint64_t> failures = 0;
};

/// The boards that share the calls to a route, or to a name.
struct board_choice {
  struct option {
    board_ptr board;
    std::uint64_t weight = 1;
    /// For a canary to judge by. Null unless it is one of a route's several functions.
    std::shared_ptr<call_counter> counter = {};
    std::size_t function = 0; ///< Its place among the trigger's functions.
  };

  std::vector<option> options;

  /// `random` is called only if there is a choice.
  template <class Random>
  [[nodiscard]] const option& pick(Random& random) const {
    return options.size() == 1 ? options.front() : pick_by_weight(random());
  }
  [[nodiscard]] const option& pick_by_weight(std::uint64_t random) const;
};

/// A trigger whose functions all exist.
struct route {
  std::shared_ptr<const http_trigger> trigger;
  board_choice boards;
  const cors_policy* cors = nullptr; ///< Null leaves CORS to the function.
  bool is_locked = false;            ///< It has a guard but cannot work, so it refuses every call.

  [[nodiscard]] bool is_guarded() const { return is_locked || trigger->spec.needs_credentials(); }
};

using route_ptr = std::shared_ptr<const route>;

struct route_match {
  const route* found = nullptr;
  bool path_known = false; ///< Some route has this path, if only for other methods.
};

enum class letter_case : std::uint8_t { counts, is_ignored };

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

  /// A null board removes the target.
  void set_board(const call_target& target, board_ptr board);
  /// Has other boards serve the target, as for an alias. Null ends that.
  void set_choice(const call_target& target, std::shared_ptr<const board_choice> choice);

  /// Routes for the host with its port come first, then those for the host on any port, and then
  /// those for any host. Within each, exact routes come before prefixes, a deeper prefix before a
  /// shorter one, a literal before a template, and then the older trigger first.
  ///
  /// `authority` is as in a Host header, where case and a final dot mean nothing.
  [[nodiscard]] route_match match(std::string_view authority, const request_path& path,
                                  method_set method, std::uint16_t default_port = 80,
                                  letter_case literals = letter_case::counts) const;

  /// Whether `letter_case::is_ignored` can change the match of a path in lower case.
  [[nodiscard]] bool has_capitals() const { return !folded_hosts_.empty(); }

  /// The target's own board, or null.
  [[nodiscard]] const board_ptr& board(const call_target& target) const;
  /// The board that takes the next call to the target. Null if there is no such target.
  [[nodiscard]] const board_ptr& pick_board(const call_target& target) const;

  /// Null unless that trigger is served, and has that function among several.
  [[nodiscard]] std::shared_ptr<const call_counter> counter(const object_key& trigger,
                                                            const std::string& function) const;

  template <class Visit>
  void for_each_board(Visit visit) const {
    boards_.for_each([&](const std::string&, const board_ptr& board) { visit(board); });
  }

  /// The hosts that routes name, without their ports.
  [[nodiscard]] std::set<std::string> hosts() const;

  /// Whether any route is guarded, or has a rate limit.
  [[nodiscard]] bool has_guards() const { return guarded_ > 0; }

  /// A null value removes the credential.
  void set_credential(std::string_view locator, std::shared_ptr<const credential> value) {
    credentials_.set(locator, std::move(value));
  }
  /// Null if there is none. It may have expired.
  [[nodiscard]] const credential* find_credential(std::string_view locator) const {
    return credentials_.find(locator).get();
  }

private:
  struct node;
  using node_ptr = std::shared_ptr<const node>;

  static node_ptr toggled(const node_ptr& old, std::span<const path_template::step> steps,
                          const route_ptr& target, bool present);
  void toggle(const route_ptr& target, bool present);

  persistent_map<node_ptr> hosts_;        ///< The empty name stands for any host.
  persistent_map<node_ptr> folded_hosts_; ///< The routes that have capitals, filed without.
  std::size_t with_host_ = 0; ///< Routes with a host. At zero, no call's host is parsed.
  persistent_map<board_ptr> boards_;
  persistent_map<std::shared_ptr<const board_choice>> choices_;
  persistent_map<route_ptr> weighted_;
  std::size_t guarded_ = 0;
  persistent_map<std::shared_ptr<const credential>> credentials_;
};

} // namespace troupe::dispatch
