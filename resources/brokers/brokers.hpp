#pragma once

#include "resources/kinds.hpp"

#include <span>
#include <string>
#include <string_view>

// What a queue trigger may say about each broker. net/brokers has their clients.
namespace troupe {

inline constexpr std::size_t max_concurrent_messages = 1000;

/// The names of the headers that tell a function of its trigger.
struct queue_headers {
  std::string_view topic;
  std::string_view response_topic;
  std::string_view error_topic;
  std::string_view trigger = {};
};

inline constexpr queue_headers fissions_queue_headers{
    "X-Fission-MQTrigger-Topic", "X-Fission-MQTrigger-RespTopic", "X-Fission-MQTrigger-ErrorTopic"};

struct broker_kind {
  std::string_view name;
  std::string_view server_setting; ///< Empty for the built-in topics, which the ledger holds.
  std::span<const std::string_view> own_settings;

  queue_headers keda_headers;
  /// KEDA's connector handles one message at a time, and functions may rely on that order.
  bool is_keda_serial = false;

  /// The error text, or empty if the topic can be consumed, or published to.
  std::string_view (*error_in_topic)(std::string_view topic, bool is_consumed);
  std::string_view (*error_in_own_setting)(std::string_view canonical, std::string_view value);
  /// Whether a consumer of `topic` gets what is published to `other`.
  bool (*covers)(std::string_view topic, std::string_view other);

  [[nodiscard]] bool has_setting(std::string_view canonical) const;

  /// Empty if the value is fine. It never quotes the value, which may be a secret.
  [[nodiscard]] std::string error_in_setting(std::string_view canonical,
                                             std::string_view value) const;
};

namespace brokers {
extern const broker_kind kafka, jetstream, built_in;
} // namespace brokers

/// Null for a broker that we do not support.
[[nodiscard]] const broker_kind* find_broker(std::string_view name);

[[nodiscard]] std::string supported_brokers();

/// In lower case, without separators, and with aliases resolved.
[[nodiscard]] std::string canonical_setting(std::string_view key);

/// Without the BOM, line end and spaces that come with a file.
[[nodiscard]] std::string setting_value(std::string_view text);

/// Adds the `files` that are settings to `settings`. Returns the error text for the first bad one.
[[nodiscard]] std::string add_settings(const broker_kind& broker, const string_map& files,
                                       string_map& settings);

[[nodiscard]] bool is_enabled(std::string_view value);

} // namespace troupe
