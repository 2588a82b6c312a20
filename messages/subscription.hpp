#pragma once

#include "messages/calls.hpp"
#include "resources/kinds.hpp"

#include <optional>

// A queue trigger's view of its broker.
namespace troupe {

using message_id = std::uint64_t;

struct queue_message {
  message_id id = 0;
  std::optional<std::int32_t> partition; ///< Messages that share one must be handled in order.
  header_list headers;
  std::string body;
  header_list facts = {}; ///< The broker's own metadata, such as the message's key.
};

struct queue_record {
  std::string topic;
  header_list headers;
  std::string body;
};

/// Gives what to publish for a message, or nothing. It is asked again, on any thread, each time
/// that the broker finds a record too large. If it then has nothing, that record is kept and tried
/// again, unless the plan `drops_failed`.
using record_source = std::function<std::optional<queue_record>()>;

struct subscription_plan {
  object_key trigger;
  std::string uid;
  std::string broker;
  std::string topic;
  std::vector<std::string> reply_topics;
  string_map settings;
  wall_time since; ///< A consumer with no position yet skips older messages.
  bool drops_failed = false;
};

/// For each partition, the messages that wait in the broker. One without partitions has only 0.
using queue_lag = std::map<std::int32_t, std::int64_t>;

struct queue_update {
  std::vector<queue_message> arrived = {};
  std::vector<message_id> recalled = {};   ///< Another consumer may get these now.
  std::optional<std::string> trouble = {}; ///< Set when it changes, and empty if there is none.
  std::optional<queue_lag> lag = {};       ///< Set when it changes, at most once a second.
  bool is_closed = false;
};

/// Consumes one topic, through outages. No method waits, and neither does the destructor, which
/// closes it.
class subscription {
public:
  virtual ~subscription() = default;

  /// How many messages may be unacknowledged. It begins at zero.
  virtual void set_window(std::size_t messages) = 0;

  /// Publishes the reply, if there is one, and acknowledges the message once that is confirmed.
  virtual void settle(message_id id, record_source reply) = 0;

  /// Finishes what was settled, gives the other messages back, and then says `is_closed`.
  virtual void close() = 0;
};

} // namespace troupe
