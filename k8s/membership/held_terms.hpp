#pragma once

#include "messages/nodes.hpp"

#include <mutex>

namespace troupe::k8s {

/// Until when this node surely holds each elected role. Whoever writes for a role checks here
/// first, since only the clock tells a node that was paused that it has lost the role.
class held_terms {
public:
  /// The current term, or zero.
  [[nodiscard]] term term_of(role which) const {
    const std::scoped_lock lock{mutex_};
    const auto& held = terms_.at(static_cast<std::size_t>(which));
    return steady_clock::now() < held.until ? held.term_number : 0;
  }

  /// A `term_number` of zero ends the current term.
  void begin(role which, term term_number, time_point until) {
    const std::scoped_lock lock{mutex_};
    terms_.at(static_cast<std::size_t>(which)) = {term_number, until};
  }

  /// A term that has run out stays over.
  void extend(role which, time_point until) {
    const std::scoped_lock lock{mutex_};
    if (auto& held = terms_.at(static_cast<std::size_t>(which)); steady_clock::now() < held.until)
      held.until = until;
  }

private:
  struct held_term {
    term term_number = 0;
    time_point until;
  };

  mutable std::mutex mutex_;
  std::array<held_term, all_roles.size()> terms_;
};

} // namespace troupe::k8s
