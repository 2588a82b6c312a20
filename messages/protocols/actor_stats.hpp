#pragma once

#include "base/time.hpp"

#include <caf/invoke_message_result.hpp>
#include <caf/mailbox_element.hpp>

#include <atomic>

namespace troupe {

/// What any thread can tell about an actor without sending it a message, and so even if it is
/// stuck.
class actor_stats {
public:
  [[nodiscard]] std::uint64_t handled() const { return handled_; }

  /// How long the actor has been handling its current message. Zero between messages.
  [[nodiscard]] duration busy_for() const {
    const time_point since = busy_since_;
    return since == never ? 0ns : steady_clock::now() - since;
  }

  [[nodiscard]] std::uint64_t mailbox_depth() const {
    // Read before `received_`, so that this count cannot be ahead of it.
    const auto taken = handled() + (busy_since_.load() == never ? 0 : 1);
    return std::max(received_.load(), taken) - taken;
  }

private:
  template <class>
  friend class with_stats;

  std::atomic<std::uint64_t> received_ = 0;
  std::atomic<std::uint64_t> handled_ = 0;
  std::atomic<time_point> busy_since_ = never;
};

/// A CAF actor that keeps `actor_stats`. CAF 0.17 can count a mailbox only from inside its actor.
template <class Actor>
class with_stats : public Actor, public actor_stats {
public:
  using Actor::Actor;
  using Actor::enqueue;

  void enqueue(caf::mailbox_element_ptr message, caf::execution_unit* host) override {
    ++received_;
    Actor::enqueue(std::move(message), host);
  }

  caf::invoke_message_result consume(caf::mailbox_element& message) override {
    busy_since_ = steady_clock::now();
    const auto result = Actor::consume(message);
    busy_since_ = never;
    if (result != caf::invoke_message_result::skipped)
      ++handled_;
    return result;
  }
};

} // namespace troupe
