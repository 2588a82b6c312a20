#pragma once

#include "messages/protocols/common.hpp"
#include "net/blocking/byte_stream.hpp"
#include "net/blocking/task_group.hpp"

#include <caf/send.hpp>

#include <map>
#include <variant>

namespace troupe::workers {

struct task_ended {
  std::uint64_t id = 0;
};

} // namespace troupe::workers

TROUPE_LOCAL_MESSAGE(workers::task_ended)

namespace troupe::workers {

template <class T>
using outcome = std::variant<failure, T>;

/// Lets an actor do blocking work on other threads, and go on with the result on its own. It must
/// be the last member of the actor's state, so that the threads end before what they use.
class background {
public:
  using owner = caf::typed_actor<caf::reacts_to<task_ended>>;

  /// `stop` is raised at destruction, and all work must end with it.
  background(owner actor, std::shared_ptr<const net::stop_flag> stop)
      : owner_{std::move(actor)}, stop_{std::move(stop)} {}
  background(const background&) = delete;
  background& operator=(const background&) = delete;
  ~background() { stop_->raise(); }

  /// `then` gets an `outcome`, from within `finish`.
  template <class Work, class Then>
  void run(Work work, Then then) {
    const auto id = ++last_id_;
    const auto result = std::make_shared<outcome<decltype(work())>>();
    pending_[id] = [result, then = std::move(then)]() mutable { then(std::move(*result)); };
    const auto attempt = [result](const auto& step) {
      try {
        step();
        return true;
      } catch (const std::exception& thrown) {
        *result = failure_of(thrown);
        return false;
      }
    };
    const auto task = [attempt, result, work = std::move(work), to = owner_, id] {
      attempt([&] { *result = work(); });
      caf::anon_send(to, task_ended{id});
    };
    if (!attempt([&] { tasks_.run(task); }))
      caf::anon_send(owner_, task_ended{id});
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

  void finish(const task_ended& task) {
    if (const auto next = pending_.extract(task.id))
      next.mapped()();
  }

private:
  owner owner_;
  std::shared_ptr<const net::stop_flag> stop_;
  std::uint64_t last_id_ = 0;
  std::map<std::uint64_t, std::function<void()>> pending_;
  net::task_group tasks_;
};

} // namespace troupe::workers
