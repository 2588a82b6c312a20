#pragma once

#include "messages/calls.hpp"

#include <list>
#include <map>
#include <unordered_map>

namespace troupe::turns {

/// Whose turn it is, for each key that has a call on this node. An idle key has no entry. It has no
/// clock or lock.
class key_queues {
public:
  static constexpr std::size_t max_waiting = 1000;
  static constexpr std::size_t max_waiting_bytes = 64U << 20U;

  struct entry {
    call_id id = 0;
    std::string key;
    std::size_t bytes = 0;
    std::vector<std::string> chain = {}; ///< The keys whose turns wait for it, outermost first.
  };

  struct queue {
    std::list<entry> calls; ///< The first has the turn.
    std::size_t bytes = 0;
    std::uint64_t turns = 0; ///< Those that have ended since the key was last idle.
  };

  /// The keys that would wait for each other for ever, from one of the call's chain back to that
  /// one. Empty if there are none.
  [[nodiscard]] std::vector<std::string> cycle_with(const entry& call) const;
  [[nodiscard]] bool has_room_for(const entry& call) const;

  /// Returns whether it is the call's turn at once.
  bool join(entry call);
  /// Ends the key's turn, and returns the call that has the next.
  std::optional<call_id> pass(const std::string& key);
  /// Returns false unless the call was still waiting.
  bool leave(const std::string& key, call_id id);

  [[nodiscard]] const std::unordered_map<std::string, queue>& all() const { return queues_; }

private:
  void remove(queue& from, std::list<entry>::iterator call);

  std::unordered_map<std::string, queue> queues_;
  /// For each key whose turn waits for others: those keys, and its number of calls to each.
  std::map<std::string, std::map<std::string, std::size_t>> awaited_;
};

} // namespace troupe::turns
