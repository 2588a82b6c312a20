#pragma once

#include "base/failure.hpp"
#include "messages/subscription.hpp"

#include <memory>

namespace troupe::net {

struct publish_result {
  message_id id = 0;
  std::optional<failure> problem = {}; ///< If set, the driver retries or sends another record.
};

struct broker_update {
  queue_update messages = {};
  std::vector<publish_result> published = {};
};

/// What is particular to one kind of broker. Only a subscription's own thread uses it, so it may
/// block for a few seconds. resources/brokers has the rules for its settings.
class broker {
public:
  /// Asks for a `poll`. For any thread, and for as long as a copy lives.
  using waker = std::function<void()>;

  virtual ~broker() = default;

  /// Throws with the cause. It is called again, after a pause, whenever it or `poll` has thrown.
  virtual void connect(broker_update& news) = 0;

  /// Adds what has happened to `news`. Keeps at most `window` messages unacknowledged, and keeps
  /// the broker from redelivering them. It is called at least four times a second.
  virtual void poll(std::size_t window, broker_update& news) = 0;

  /// Publishes the reply to `id`. Unless a call throws, this or a later `poll` reports the result.
  virtual void publish(message_id id, const queue_record& record, broker_update& news) = 0;

  virtual void acknowledge(message_id id) = 0;

  /// The consumer's lag, as far as it is known without waiting. Empty if it is not.
  [[nodiscard]] virtual queue_lag lag() = 0;

  /// Makes sure of the acknowledgements, and gives back the other messages. It throws if the broker
  /// does not answer in time.
  virtual void leave() = 0;
};

[[nodiscard]] std::unique_ptr<broker> make_jetstream(subscription_plan plan, broker::waker wake);
[[nodiscard]] std::unique_ptr<broker> make_kafka(subscription_plan plan, broker::waker wake);

/// Empty if the plan has no such setting.
[[nodiscard]] std::string setting(const subscription_plan& plan, std::string_view name);
[[nodiscard]] bool wants_tls(const subscription_plan& plan);

template <auto Destroy>
struct c_deleter {
  void operator()(auto* object) const { Destroy(object); }
};

/// Owns an object of a C library.
template <class T, auto Destroy>
using c_pointer = std::unique_ptr<T, c_deleter<Destroy>>;

} // namespace troupe::net
