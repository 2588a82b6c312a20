#pragma once

#include "net/brokers/nats_link.hpp"

namespace troupe::net {

inline constexpr duration default_ack_wait = 30s;

struct jetstream_consumer {
  std::string path;    ///< `STREAM.NAME`.
  std::string created; ///< Tells it from an earlier one of that name.
  json::object config;
  bool is_new = false;
};

/// Finds or makes the trigger's durable pull consumer. Throws, with a remedy, if a stream is
/// missing or the consumer would lose messages.
[[nodiscard]] jetstream_consumer establish_consumer(nats_link& link, const subscription_plan& plan);

} // namespace troupe::net
