#pragma once

#include "resources/kinds.hpp"

#include <memory>
#include <variant>

// The triggers that events fire, as opposed to routes.
namespace troupe {

class schedule;

struct timer_spec {
  std::string cron;
  std::shared_ptr<const schedule> ticks; ///< Null if `cron` is invalid.
  std::string method;
  std::string path;
};

struct watched_kind {
  std::string_view name;
  std::string_view plural;
  std::string_view api_version;
};

/// With the value `true`, a watch gives up an event whose call has failed.
inline constexpr std::string_view drop_failed_annotation = "troupe/drop-failed";

struct watch_spec {
  watched_kind watched;
  std::string selector; ///< In Kubernetes' syntax.
};

struct queue_spec {
  std::string broker;
  bool is_keda = false;
  std::string topic;
  std::string response_topic;
  std::string error_topic;
  std::uint32_t max_retries = 0;
  std::string content_type;
  std::size_t max_replicas = 0; ///< Zero is any number.
  string_map settings;          ///< By their canonical names.
  std::string secret;
};

struct event_trigger_spec {
  std::string function;
  std::variant<timer_spec, watch_spec, queue_spec> source;
};

} // namespace troupe
