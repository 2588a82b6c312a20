#pragma once

#include "base/time.hpp"
#include "messages/protocols/actor_stats.hpp"
#include "messages/protocols/common.hpp"

#include <caf/actor_system.hpp>
#include <caf/send.hpp>
#include <caf/stateful_actor.hpp>
#include <caf/typed_event_based_actor.hpp>

#include <optional>
#include <set>
#include <tuple>

// What the implementation of any actor needs.
namespace troupe {

template <class State>
struct hosted_state {
  static constexpr const char* name = State::name;
  std::optional<State> value;
};

/// Spawns an actor from a class that has a `handle` type, a `name`, a constructor taking
/// `handle::pointer` and `args`, and a `behavior()`. CAF 0.17 cannot pass arguments to a state
/// itself. The state ends with the actor, however it ends, so its destructor can answer whoever
/// still waits.
template <class State, caf::spawn_options Options = caf::no_spawn_options, class... Args>
typename State::handle spawn_from_state(caf::actor_system& system, Args... args) {
  using handle = typename State::handle;
  using self_pointer = with_stats<typename handle::template stateful_base<hosted_state<State>>>*;
  // Not captured, since CAF dereferences a null pointer for a function without arguments.
  return system.spawn<Options>(
      [](self_pointer self, const std::tuple<Args...>& given) -> typename handle::behavior_type {
        return std::apply(
            [self](const Args&... each) {
              return self->state.value.emplace(self, each...).behavior();
            },
            given);
      },
      std::tuple<Args...>{std::move(args)...});
}

/// Sends its actor a `wake_up` at the earliest time asked for. A state machine restates all its
/// deadlines on each wake-up, so later ones need no timer, and CAF's timers cannot be cancelled.
class wake_up_timer {
public:
  template <class Self>
  void set(Self* self, time_point at) {
    if (at == never || (!pending_.empty() && *pending_.begin() <= at))
      return;
    pending_.insert(at);
    self->delayed_send(self, std::max(0ns, at - self->clock().now()), wake_up{});
  }

  void fired(time_point now) { pending_.erase(pending_.begin(), pending_.upper_bound(now)); }

private:
  std::set<time_point> pending_;
};

/// Requests to `flush` that await their answer. They fail if the actor ends first.
class held_flushes {
public:
  held_flushes() = default;
  held_flushes(const held_flushes&) = delete;
  held_flushes& operator=(const held_flushes&) = delete;

  ~held_flushes() {
    for (auto& reply : waiting_)
      reply.deliver(caf::make_error(caf::sec::request_receiver_down));
  }

  template <class Self>
  caf::typed_response_promise<done> hold(Self* self) {
    return waiting_.emplace_back(self->template make_response_promise<done>());
  }

  void answer() {
    for (auto& reply : std::exchange(waiting_, {}))
      reply.deliver(done{});
  }

private:
  std::vector<caf::typed_response_promise<done>> waiting_;
};

/// Answers to `flush`, held back until the first batch of changes has taken effect.
class first_batch_gate {
public:
  template <class Self>
  caf::typed_response_promise<done> pass(Self* self) {
    auto reply = flushes_.hold(self);
    if (is_open_)
      flushes_.answer();
    return reply;
  }

  void open() {
    is_open_ = true;
    flushes_.answer();
  }

private:
  held_flushes flushes_;
  bool is_open_ = false;
};

} // namespace troupe
