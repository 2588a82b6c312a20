#pragma once

#include "actors/supervisor/supervisor.hpp"

#include <span>

// The table of the actors that a node's supervisor runs.
namespace troupe::actors {

/// What a supervised actor is started from.
struct spawn_context {
  caf::actor_system& system;
  const node_plan& plan;
  term_listener supervisor;
  std::map<role, term> terms = {};                           ///< Zero for a role that is not held.
  std::map<std::string_view, supervised_actor> running = {}; ///< By kind.
  duty::phase duty_phase = plan.own_duty->current();
  bool is_successor = duty_phase == duty::phase::standby;

  [[nodiscard]] term term_of(role which) const {
    return terms.contains(which) ? terms.at(which) : 0;
  }

  /// Null if that actor is not running.
  template <class Handle>
  [[nodiscard]] Handle handle_of(std::string_view kind_name) const {
    const auto found = running.find(kind_name);
    return found == running.end() ? Handle{} : caf::actor_cast<Handle>(found->second);
  }

  [[nodiscard]] node_directory directory() const;
};

struct supervised_kind {
  std::string_view name;
  /// The actors whose handles it holds. It restarts with each of them.
  std::vector<std::string_view> needs = {};
  /// It restarts with each new term of this role.
  std::optional<role> follows_term_of = {};
  /// In which phases of its process's duty it runs.
  enum class in_restart : std::uint8_t { always, while_active, from_active_on };
  in_restart runs = in_restart::always;
  /// If null, the actor runs while `follows_term_of` is held, or always if it follows no role.
  bool (*is_wanted)(const spawn_context&) = nullptr;
  supervised_actor (*spawn)(const spawn_context&) = nullptr;

  [[nodiscard]] bool belongs_on(const spawn_context& node) const {
    if ((runs == in_restart::while_active && node.duty_phase != duty::phase::active) ||
        (runs == in_restart::from_active_on && node.duty_phase == duty::phase::standby))
      return false;
    if (is_wanted != nullptr)
      return is_wanted(node);
    return !follows_term_of || node.term_of(*follows_term_of) != 0;
  }
};

/// Each kind comes after the kinds that it needs.
[[nodiscard]] std::span<const supervised_kind> supervised_kinds();

} // namespace troupe::actors
