#pragma once

#include "messages/protocols/common.hpp"
#include "messages/protocols/vitals.hpp"

#include <span>

namespace troupe::api {

/// An actor that takes longer than this to describe itself is stuck.
inline constexpr duration describe_limit = 2s;

struct counted_actor {
  child_actor actor;
  std::string parent = {}; ///< Its kind.
  std::size_t depth = 0;
  std::size_t children = 0;
  bool was_asked = false;
  bool was_silent = false;
  boost::json::object state = {};
  std::string error = {}; ///< Why it gave no state.

  [[nodiscard]] const actor_vitals& vitals() const;
  [[nodiscard]] bool is_stuck() const { return was_silent || vitals().busy_for() > describe_limit; }
};

/// A node's supervision tree at one moment. Its leaves may be thousands, so they are asked for
/// their state only on demand.
class actor_census {
public:
  /// With `kinds`, it may lack the leaves of other kinds.
  actor_census(caf::actor_system& system, const supervised_actor& supervisor,
               const std::vector<std::string>& kinds);

  /// Why some actors may be missing: a line for each parent that gave no answer.
  [[nodiscard]] const std::vector<std::string>& gaps() const { return gaps_; }

  /// Each parent before its children, and those of a busy parent by kind and name.
  [[nodiscard]] std::vector<counted_actor>& actors() { return actors_; }

  /// Fills in their states. It gives up on those that are left after two waits for stuck ones.
  void ask(std::span<counted_actor* const> chosen);

private:
  /// Returns the children of each.
  std::vector<std::vector<child_actor>> ask_at_once(std::span<counted_actor* const> batch);

  caf::actor_system& system_;
  std::vector<counted_actor> actors_;
  std::vector<std::string> gaps_;
};

} // namespace troupe::api
