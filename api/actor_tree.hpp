#pragma once

#include "messages/protocols/actor_stats.hpp"
#include "messages/protocols/common.hpp"

#include <span>

namespace troupe::api {

/// An actor that takes longer than this to describe itself is stuck.
inline constexpr duration describe_limit = 2s;

struct mailbox_figures {
  std::size_t depth = 0;
  std::uint64_t handled = 0;
  duration busy_for = {};
};

struct actor_entry {
  child_actor actor;
  std::string parent = {}; ///< The parent's kind.
  std::size_t depth = 0;
  std::size_t children = 0;
  bool was_asked = false;
  bool was_silent = false;
  boost::json::object state = {};
  std::string error = {};                      ///< Why it gave no state.
  std::optional<mailbox_figures> figures = {}; ///< Of a key, which has no handle to read them from.

  [[nodiscard]] const actor_stats& stats() const;
  [[nodiscard]] bool is_stuck() const { return was_silent || stats().busy_for() > describe_limit; }
};

/// A node's supervision tree at one moment. Its leaves may be thousands, so they are asked for
/// their state only on demand.
class actor_tree {
public:
  /// If `kinds` is not empty, leaves of other kinds may be left out.
  actor_tree(caf::actor_system& system, const supervised_actor& supervisor,
             const std::vector<std::string>& kinds);

  /// Why some actors may be missing: a line for each parent that gave no answer.
  [[nodiscard]] const std::vector<std::string>& gaps() const { return gaps_; }

  /// Each parent comes before its children. Leaves are sorted by kind and name.
  [[nodiscard]] std::vector<actor_entry>& actors() { return actors_; }

  /// Fills in the actors' states. Those not reached within twice `describe_limit` get an error.
  void ask(std::span<actor_entry* const> chosen);

private:
  /// Returns the children of each.
  std::vector<std::vector<child_actor>> ask_at_once(std::span<actor_entry* const> batch);

  caf::actor_system& system_;
  std::vector<actor_entry> actors_;
  std::vector<std::string> gaps_;
};

} // namespace troupe::api
