#pragma once

#include "base/stop_flag.hpp"
#include "base/task_group.hpp"
#include "messages/protocols/common.hpp"

#include <caf/send.hpp>
#include <caf/typed_response_promise.hpp>

#include <map>

// How an actor has work done on other threads, and how those threads get back to it.
namespace troupe {

/// Work for the actor that receives it, which calls `run`.
struct continuation {
  std::function<void()> run;
};

} // namespace troupe

TROUPE_LOCAL_MESSAGE(continuation)

namespace troupe {

/// Has an actor do some work, unless it has ended. For any thread.
using actor_executor = std::function<void(std::function<void()>)>;

[[nodiscard]] inline actor_executor
executor_of(caf::typed_actor<caf::reacts_to<continuation>> actor) {
  return [actor = std::move(actor)](std::function<void()> work) {
    caf::anon_send(actor, continuation{std::move(work)});
  };
}

/// Lets an actor do blocking work on other threads, and go on with the result on its own. It must
/// be the last member of the actor's state, so that the threads end before what they use.
class background {
public:
  /// `stop` is raised at destruction, and all work must end with it.
  background(actor_executor on_actor, std::shared_ptr<const stop_flag> stop)
      : on_actor_{std::move(on_actor)}, stop_{std::move(stop)} {}
  background(const background&) = delete;
  background& operator=(const background&) = delete;
  ~background() { stop_->raise(); }

  /// `then` gets an `outcome`, on the actor. Returns false if no thread could be started, in which
  /// case `then` gets a failure.
  template <class Work, class Then>
  bool run(Work work, Then then) {
    const auto id = ++last_id_;
    const auto result = std::make_shared<outcome<decltype(work())>>();
    // `then` stays in this object, since only the actor may destroy what it captures.
    pending_[id] = [result, then = std::move(then)]() mutable { then(std::move(*result)); };
    try {
      tasks_.run([this, id, result, work = std::move(work)] {
        *result = attempt(work);
        resume(id);
      });
      return true;
    } catch (const std::system_error& thrown) {
      *result = failure{errc::internal, std::string{"cannot make a thread: "} + thrown.what()};
      resume(id);
      return false;
    }
  }

  /// Answers the request that is being handled with the result, which `look` sees first. CAF sends
  /// nothing for a promise that is dropped, so this one also answers if the actor ends.
  template <class Self, class Work, class Look>
  auto answer(Self* self, Work work, Look look) {
    using reply = decltype(work());
    using promise = caf::typed_response_promise<reply>;
    auto made = self->template make_response_promise<reply>();
    const std::shared_ptr<promise> kept{new promise{made}, [](promise* unanswered) {
                                          if (unanswered->pending())
                                            unanswered->deliver(
                                                caf::make_error(caf::sec::request_receiver_down));
                                          delete unanswered;
                                        }};
    run(std::move(work), [kept, look = std::move(look)](outcome<reply> result) {
      if (const auto* why = std::get_if<failure>(&result)) {
        kept->deliver(to_error(*why));
        return;
      }
      look(std::get<reply>(result));
      kept->deliver(std::move(std::get<reply>(result)));
    });
    return made;
  }

private:
  void resume(std::uint64_t id) {
    on_actor_([this, id] { pending_.extract(id).mapped()(); });
  }

  actor_executor on_actor_;
  std::shared_ptr<const stop_flag> stop_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::function<void()>> pending_;
  task_group tasks_;
};

} // namespace troupe
