#pragma once

#include "messages/protocols/background.hpp"

#include <caf/event_based_actor.hpp>
#include <caf/test/dsl.hpp>

namespace troupe::test {

/// Stands in for any actor on CAF's deterministic scheduler, and keeps what it is sent.
class probe {
public:
  explicit probe(caf::actor_system& system)
      : handle_{system.spawn(
            [](caf::event_based_actor* self,
               const std::shared_ptr<std::vector<received>>& heard) -> caf::behavior {
              self->set_default_handler([heard, self](
                                            caf::scheduled_actor*,
                                            caf::message_view& view) -> caf::result<caf::message> {
                heard->push_back({view.move_content_to_message(), self->make_response_promise()});
                return caf::message{};
              });
              self->attach_functor([heard] { heard->clear(); });
              return {[](continuation& next) { next.run(); }};
            },
            heard_)} {}

  template <class Handle>
  [[nodiscard]] Handle as() const {
    return caf::actor_cast<Handle>(handle_);
  }

  template <class T>
  [[nodiscard]] bool has() const {
    return find<T>() != heard_->end();
  }

  /// The oldest such message, which must have come. `answer` replies to it.
  template <class T>
  T take() {
    CAF_REQUIRE(has<T>());
    const auto found = find<T>();
    T content = found->content.template get_as<T>(0);
    last_ = found->reply;
    heard_->erase(found);
    return content;
  }

  template <class Reply>
  void answer(const Reply& reply) {
    // A promise may only be kept from within its actor.
    caf::anon_send(handle_,
                   continuation{[promise = last_, content = caf::make_message(reply)]() mutable {
                     promise.deliver(content);
                   }});
  }

private:
  struct received {
    caf::message content;
    caf::response_promise reply;
  };

  template <class T>
  [[nodiscard]] auto find() const {
    return std::ranges::find_if(
        *heard_, [](const received& one) { return one.content.template match_elements<T>(); });
  }

  std::shared_ptr<std::vector<received>> heard_ = std::make_shared<std::vector<received>>();
  caf::response_promise last_;
  caf::actor handle_;
};

} // namespace troupe::test
