#pragma once

#include "net/brokers/broker.hpp"

#include <librdkafka/rdkafka.h>

namespace troupe::net {

using kafka_queue = c_pointer<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using kafka_partitions =
    c_pointer<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

/// Throws "`action`: <the cause>" unless there is no error.
void check_kafka(rd_kafka_resp_err_t code, const std::string& action);

/// A librdkafka consumer or producer, with the trigger's servers and credentials.
class kafka_client {
public:
  /// Called from within a poll, and must not throw.
  struct listeners {
    std::function<void(bool is_assigned, const rd_kafka_topic_partition_list_t&)> rebalanced = {};
    std::function<void(rd_kafka_resp_err_t, const rd_kafka_topic_partition_list_t*)> committed = {};
    std::function<void(message_id, rd_kafka_resp_err_t)> delivered = {};
  };

  kafka_client(rd_kafka_type_t type, const subscription_plan& plan, string_map properties,
               listeners hear, broker::waker wake);
  kafka_client(const kafka_client&) = delete;
  kafka_client& operator=(const kafka_client&) = delete;
  ~kafka_client();

  [[nodiscard]] rd_kafka_t* get() const { return handle_; }

  /// Calls the waker whenever `queue` gets an event. The queue must not outlive the client.
  void wake_for(rd_kafka_queue_t* queue);

  /// Runs the listeners. Throws if the client is beyond repair.
  void poll();

  /// Whether a connection has failed since the last `obstacle_to`.
  [[nodiscard]] bool has_had_errors() const { return has_had_errors_; }
  /// Asks the broker why the topic cannot be used. Empty if it can.
  [[nodiscard]] std::string obstacle_to(const std::string& topic);
  /// What the consumer's group has last refused, if anything. An assignment clears it.
  [[nodiscard]] const std::string& group_error() const { return group_error_; }

private:
  void set_callbacks(rd_kafka_conf_t* conf);
  void note_error(int code, std::string_view reason);

  listeners hear_;
  broker::waker wake_;
  std::string connection_error_;
  std::string group_error_;
  bool has_had_errors_ = false;
  bool are_all_down_ = false;
  rd_kafka_t* handle_ = nullptr;
  kafka_queue events_;
};

} // namespace troupe::net
