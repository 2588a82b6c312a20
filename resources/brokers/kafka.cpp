#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"

#include <algorithm>
#include <array>

namespace troupe::brokers {

namespace {

using word = std::string_view;

constexpr auto settings = std::to_array<word>({"consumergroup", "offsetresetpolicy", "sasl"});

word error_in_topic(word topic, bool /*is_consumed*/) {
  const auto is_allowed = [](char c) {
    return is_alphanumeric(c) || c == '.' || c == '_' || c == '-';
  };
  return topic.size() <= 249 && topic != "." && topic != ".." &&
                 std::ranges::all_of(topic, is_allowed)
             ? ""
             : "a Kafka topic must be at most 249 letters, digits, '.', '_' and '-'";
}

word error_in_setting(word name, word value) {
  if (name == "offsetresetpolicy" && !is_any_of(value, {"earliest", "latest"}))
    return "must be earliest or latest";
  if (name == "sasl" && !is_any_of(value, {"none", "plaintext", "scram_sha256", "scram_sha512"}))
    return "must be none, plaintext, scram_sha256 or scram_sha512";
  return "";
}

} // namespace

constexpr broker_kind kafka{
    .name = "kafka",
    .server_setting = "bootstrapServers",
    .own_settings = settings,
    .keda_headers = {"KEDA-Topic", "KEDA-Response-Topic", "KEDA-Error-Topic", "KEDA-Source-Name"},
    .is_keda_serial = false, // Partitions keep their order anyway.
    .error_in_topic = error_in_topic,
    .error_in_own_setting = error_in_setting,
    .covers = [](word topic, word other) { return topic == other; }};

} // namespace troupe::brokers
