#include "net/brokers/kafka_client.hpp"

#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"

#include <spdlog/spdlog.h>

#include <array>

namespace troupe::net {

namespace {

constexpr int probe_slice_ms = 1000;
constexpr int max_probe_slices = 5;

string_map connection_properties(const subscription_plan& plan) {
  string_map properties{{"bootstrap.servers", setting(plan, "bootstrapservers")},
                        {"client.id", "troupe"},
                        {"allow.auto.create.topics", "false"},
                        {"socket.keepalive.enable", "true"},
                        {"socket.nagle.disable", "true"},
                        {"reconnect.backoff.max.ms", "2000"}};
  const auto sasl = setting(plan, "sasl");
  const auto has_login =
      sasl.empty() ? plan.settings.contains("username") : !equal_ignoring_case(sasl, "none");
  properties["security.protocol"] =
      std::string{has_login ? "sasl_" : ""} + (wants_tls(plan) ? "ssl" : "plaintext");
  if (has_login) {
    const auto is_scram = !sasl.empty() && !equal_ignoring_case(sasl, "plaintext");
    properties["sasl.mechanism"] = is_scram ? "SCRAM-SHA-" + sasl.substr(sasl.size() - 3) : "PLAIN";
    properties["sasl.username"] = setting(plan, "username");
    properties["sasl.password"] = setting(plan, "password");
  }
  for (const auto& [ours, theirs] :
       {std::pair{"ca", "ssl.ca.pem"}, {"cert", "ssl.certificate.pem"}, {"key", "ssl.key.pem"}})
    if (plan.settings.contains(ours))
      properties[theirs] = setting(plan, ours) + '\n';
  if (is_enabled(setting(plan, "unsafessl"))) {
    properties["enable.ssl.certificate.verification"] = "false";
    properties["ssl.endpoint.identification.algorithm"] = "none";
  }
  return properties;
}

std::string explain(std::string_view reason) {
  // Cut off the timings, which would make each error look new.
  std::string text{reason.substr(0, reason.find(" (after "))};
  constexpr int first_with_correct_nonce = 0x020601ff;
  if (text.find("SCRAM") != std::string::npos && rd_kafka_version() < first_with_correct_nonce)
    text.append("; for SCRAM, Kafka 4 also needs librdkafka 2.6.1, and this is ")
        .append(rd_kafka_version_str());
  return text;
}

kafka_client& client_at(void* opaque) {
  return *static_cast<kafka_client*>(opaque);
}

} // namespace

void check_kafka(rd_kafka_resp_err_t code, const std::string& action) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw error{errc::unavailable, action + ": " + rd_kafka_err2str(code)};
}

kafka_client::kafka_client(rd_kafka_type_t type, const subscription_plan& plan,
                           string_map properties, listeners hear, broker::waker wake)
    : hear_{std::move(hear)}, wake_{std::move(wake)} {
  std::array<char, 512> error_text{};
  const auto refuse = [&] {
    throw error{errc::bad_request, std::string{"Kafka's client refuses: "} + error_text.data()};
  };
  c_pointer<rd_kafka_conf_t, rd_kafka_conf_destroy> conf{rd_kafka_conf_new()};
  properties.merge(connection_properties(plan));
  for (const auto& [key, value] : properties)
    if (rd_kafka_conf_set(conf.get(), key.c_str(), value.c_str(), error_text.data(),
                          error_text.size()) != RD_KAFKA_CONF_OK)
      refuse();
  set_callbacks(conf.get());
  handle_ = rd_kafka_new(type, conf.get(), error_text.data(), error_text.size());
  if (handle_ == nullptr)
    refuse();
  (void)conf.release(); // NOLINT(bugprone-unused-return-value): the handle has it.
  if (type == RD_KAFKA_CONSUMER)
    rd_kafka_poll_set_consumer(handle_);
  events_.reset(type == RD_KAFKA_CONSUMER ? rd_kafka_queue_get_consumer(handle_)
                                          : rd_kafka_queue_get_main(handle_));
  wake_for(events_.get());
}

kafka_client::~kafka_client() {
  events_.reset();
  // Closing would wait for a broker that may be down, and a static member does not say goodbye.
  rd_kafka_destroy_flags(handle_, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
}

void kafka_client::set_callbacks(rd_kafka_conf_t* conf) {
  rd_kafka_conf_set_opaque(conf, this);
  rd_kafka_conf_set_log_cb(conf, [](const rd_kafka_t*, int, const char*, const char* text) {
    spdlog::debug("Kafka's client: {}", text);
  });
  rd_kafka_conf_set_error_cb(conf, [](rd_kafka_t*, int code, const char* reason, void* self) {
    client_at(self).note_error(code, reason);
  });
  if (hear_.delivered) {
    rd_kafka_conf_set_dr_msg_cb(conf, [](rd_kafka_t*, const rd_kafka_message_t* sent, void* self) {
      client_at(self).hear_.delivered(reinterpret_cast<message_id>(sent->_private), sent->err);
    });
    return;
  }
  rd_kafka_conf_set_rebalance_cb(conf, [](rd_kafka_t*, auto code, auto* partitions, void* self) {
    client_at(self).group_error_.clear();
    client_at(self).hear_.rebalanced(code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS, *partitions);
  });
  rd_kafka_conf_set_offset_commit_cb(conf, [](rd_kafka_t*, auto code, auto* offsets, void* self) {
    client_at(self).hear_.committed(code, offsets);
  });
}

void kafka_client::wake_for(rd_kafka_queue_t* queue) {
  rd_kafka_queue_cb_event_enable(
      queue, [](rd_kafka_t*, void* self) { client_at(self).wake_(); }, this);
}

void kafka_client::poll() {
  using message = c_pointer<rd_kafka_message_t, rd_kafka_message_destroy>;
  if (rd_kafka_type(handle_) == RD_KAFKA_PRODUCER) {
    rd_kafka_poll(handle_, 0);
  } else {
    // Records come through their partitions' own queues, so these are errors.
    while (const message problem{rd_kafka_consumer_poll(handle_, 0)}) {
      has_had_errors_ = true;
      if (problem->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
          problem->err == RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL ||
          problem->err == RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT)
        group_error_ = rd_kafka_message_errstr(problem.get());
    }
  }
  if (std::array<char, 512> reason{};
      rd_kafka_fatal_error(handle_, reason.data(), reason.size()) != RD_KAFKA_RESP_ERR_NO_ERROR)
    throw error{errc::unavailable, reason.data()};
}

void kafka_client::note_error(int code, std::string_view reason) {
  has_had_errors_ = true;
  if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)
    are_all_down_ = true;
  else
    connection_error_ = explain(reason);
}

std::string kafka_client::obstacle_to(const std::string& topic) {
  const c_pointer<rd_kafka_topic_t, rd_kafka_topic_destroy> asked{
      rd_kafka_topic_new(handle_, topic.c_str(), nullptr)};
  const rd_kafka_metadata_t* found = nullptr;
  for (int slice = 1; rd_kafka_metadata(handle_, 0, asked.get(), &found, probe_slice_ms) !=
                      RD_KAFKA_RESP_ERR_NO_ERROR;
       ++slice) {
    poll();
    if (are_all_down_ || slice == max_probe_slices)
      return "cannot reach Kafka: " + (connection_error_.empty() ? "no answer" : connection_error_);
  }
  const c_pointer<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> owned{found};
  are_all_down_ = false;
  const auto code =
      found->topic_cnt > 0 ? found->topics->err : RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART;
  has_had_errors_ = code != RD_KAFKA_RESP_ERR_NO_ERROR;
  if (code == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
    return "Kafka has no topic " + topic + "; create it";
  return has_had_errors_ ? "cannot use the topic " + topic + ": " + rd_kafka_err2str(code) : "";
}

} // namespace troupe::net
