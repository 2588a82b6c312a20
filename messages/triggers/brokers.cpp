#include "messages/triggers/brokers.hpp"

#include "messages/text.hpp"
#include "messages/time.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

namespace troupe {

namespace {

using word = std::string_view;

bool is_among(word value, std::initializer_list<word> choices) {
  return std::ranges::any_of(choices, [&](word one) { return equal_ignoring_case(one, value); });
}

word complaint_about_kafka_topic(word topic, bool /*is_consumed*/) {
  const auto is_allowed = [](char c) {
    return is_alphanumeric(c) || c == '.' || c == '_' || c == '-';
  };
  return topic.size() <= 249 && topic != "." && topic != ".." &&
                 std::ranges::all_of(topic, is_allowed)
             ? ""
             : "a Kafka topic must be at most 249 letters, digits, '.', '_' and '-'";
}

bool has_space(word text) {
  return std::ranges::any_of(text, [](char c) { return c == ' ' || is_control(c); });
}

word complaint_about_subject(word subject, bool is_consumed) {
  const auto tokens = split(subject, '.');
  if (subject.size() > 255 || has_space(subject) || std::ranges::count(tokens, "") > 0)
    return "a NATS subject must be at most 255 bytes of words between single dots, without spaces";
  if (!is_consumed && std::ranges::count(tokens, "*") + std::ranges::count(tokens, ">") > 0)
    return "a subject to publish to cannot have a wildcard";
  if (std::count(tokens.begin(), tokens.end() - 1, ">") > 0)
    return "the wildcard '>' must be a subject's last word";
  return "";
}

bool subject_covers(word pattern, word subject) {
  const auto wanted = split(pattern, '.');
  const auto found = split(subject, '.');
  const auto [left, right] = std::ranges::mismatch(wanted, found, [](word one, word other) {
    return (one == "*" && other != ">") || one == other;
  });
  return right == found.end() ? left == wanted.end() : left != wanted.end() && *left == ">";
}

/// Otherwise a piece of a password could be taken for an address, and be shown as one.
bool are_nats_urls(word list) {
  static const RE2 url{R"(((nats|tls)://([^@\s]+@)?)?([\w.-]+|\[[[:xdigit:]:.]+\])(:\d{1,5})?/?)"};
  return std::ranges::all_of(split(list, ','),
                             [](word one) { return RE2::FullMatch(std::string{trim(one)}, url); });
}

constexpr auto kafka_settings = std::to_array<word>({"consumergroup", "offsetresetpolicy", "sasl"});
constexpr auto jetstream_settings =
    std::to_array<word>({"stream", "consumer", "ackwait", "token", "creds"});

constexpr std::array brokers{
    broker_kind{"kafka",
                "bootstrapServers",
                kafka_settings,
                {"KEDA-Topic", "KEDA-Response-Topic", "KEDA-Error-Topic", "KEDA-Source-Name"},
                complaint_about_kafka_topic,
                [](word topic, word other) { return topic == other; }},
    broker_kind{"nats-jetstream",
                "natsServer",
                jetstream_settings,
                {"Topic", "RespTopic", "ErrorTopic", "Source-Name"},
                complaint_about_subject,
                subject_covers},
};

constexpr std::array<std::pair<word, word>, 4> aliases{{{"cacert", "ca"},
                                                        {"usercert", "cert"},
                                                        {"userkey", "key"},
                                                        {"brokerlist", "bootstrapservers"}}};

} // namespace

bool broker_kind::has_setting(std::string_view canonical) const {
  return is_among(canonical, {server_setting, "concurrent", "tls", "ca", "cert", "key", "unsafessl",
                              "username", "password"}) ||
         std::ranges::count(own_settings, canonical) > 0;
}

const broker_kind* find_broker(std::string_view name) {
  const auto* found = std::ranges::find(brokers, name, &broker_kind::name);
  return found == brokers.end() ? nullptr : found;
}

std::string supported_brokers() {
  std::vector<std::string> names;
  names.reserve(brokers.size());
  for (const auto& one : brokers)
    names.emplace_back(one.name);
  return join(names, " or ");
}

std::string canonical_setting(std::string_view key) {
  std::string name;
  for (const char c : key)
    if (c != '_' && c != '-')
      name += to_lower(c);
  for (const auto& [alias, meaning] : aliases)
    if (name == alias)
      return std::string{meaning};
  return name;
}

std::string setting_value(std::string_view text) {
  std::string value{trim(without_bom(text))};
  std::erase(value, '\r');
  return value;
}

std::string complaint_about_setting(std::string_view canonical, std::string_view value) {
  if (value.empty())
    return {};
  if (value.find('\0') != word::npos)
    return "must not hold a NUL; was it saved as UTF-16?";
  if (const auto count = parse_integer<std::size_t>(value).value_or(0);
      canonical == "concurrent" && (count == 0 || count > max_concurrent_messages))
    return "must be a number from 1 to " + std::to_string(max_concurrent_messages);
  if (canonical == "natsserver" && !are_nats_urls(value))
    return "must be URLs such as nats://HOST:PORT or tls://HOST:PORT, between commas; a password "
           "with ',' or '@' goes in the setting 'password'";
  if (canonical == "ackwait" && parse_duration(value).value_or(0s) < 1s)
    return "must be a duration of at least 1s";
  if (is_among(canonical, {"tls", "unsafessl"}) && !is_enabled(value) &&
      !is_among(value, {"disable", "disabled", "false"}))
    return canonical == "tls" ? "must be enable or disable" : "must be true or false";
  if (canonical == "offsetresetpolicy" && !is_among(value, {"earliest", "latest"}))
    return "must be earliest or latest";
  if (canonical == "sasl" &&
      !is_among(value, {"none", "plaintext", "scram_sha256", "scram_sha512"}))
    return "must be none, plaintext, scram_sha256 or scram_sha512";
  if (is_among(canonical, {"stream", "consumer"}) &&
      (has_space(value) || value.find_first_of(".*>/\\") != word::npos))
    return "must not hold a space, '.', '*', '>' or a slash";
  return {};
}

std::string add_settings(const broker_kind& broker, const string_map& files, string_map& settings) {
  for (const auto& [key, content] : files) {
    const auto name = canonical_setting(key);
    auto value = setting_value(content);
    if (!broker.has_setting(name) || value.empty())
      continue;
    if (auto complaint = complaint_about_setting(name, value); !complaint.empty())
      return complaint.insert(0, key + ' ');
    settings[name] = std::move(value);
  }
  return {};
}

bool is_enabled(std::string_view value) {
  return is_among(value, {"enable", "enabled", "true"});
}

} // namespace troupe
