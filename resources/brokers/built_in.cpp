#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"

#include <algorithm>

namespace troupe::brokers {

namespace {

using word = std::string_view;

word error_in_topic(word topic, bool /*is_consumed*/) {
  const auto is_allowed = [](char c) {
    return is_alphanumeric(c) || c == '.' || c == '_' || c == '-';
  };
  return !topic.empty() && topic.size() <= 249 && std::ranges::all_of(topic, is_allowed)
             ? ""
             : "a topic must be 1 to 249 letters, digits, '.', '_' and '-'";
}

} // namespace

constexpr broker_kind built_in{.name = "statestore",
                               .server_setting = "",
                               .own_settings = {},
                               .keda_headers = fissions_queue_headers,
                               .error_in_topic = error_in_topic,
                               .error_in_own_setting = [](word, word) { return word{}; },
                               .covers = [](word topic, word other) { return topic == other; }};

} // namespace troupe::brokers
