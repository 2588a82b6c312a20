#include "base/text.hpp"
#include "base/time.hpp"
#include "resources/brokers/brokers.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <array>

namespace troupe::brokers {

namespace {

using word = std::string_view;

constexpr auto settings = std::to_array<word>({"stream", "consumer", "ackwait", "token", "creds"});

bool has_space(word text) {
  return std::ranges::any_of(text, [](char c) { return c == ' ' || is_control(c); });
}

word error_in_subject(word subject, bool is_consumed) {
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

/// The check is strict, or part of a password could be taken for an address and be shown.
bool are_nats_urls(word list) {
  static const RE2 url{R"(((nats|tls)://([^@\s]+@)?)?([\w.-]+|\[[[:xdigit:]:.]+\])(:\d{1,5})?/?)"};
  return std::ranges::all_of(split(list, ','),
                             [](word one) { return RE2::FullMatch(std::string{trim(one)}, url); });
}

word error_in_setting(word name, word value) {
  if (name == "natsserver" && !are_nats_urls(value))
    return "must be URLs such as nats://HOST:PORT or tls://HOST:PORT, between commas; a password "
           "with ',' or '@' goes in the setting 'password'";
  if (name == "ackwait" && parse_duration(value).value_or(0s) < 1s)
    return "must be a duration of at least 1s";
  if (is_any_of(name, {"stream", "consumer"}) &&
      (has_space(value) || value.find_first_of(".*>/\\") != word::npos))
    return "must not hold a space, '.', '*', '>' or a slash";
  return "";
}

} // namespace

constexpr broker_kind jetstream{.name = "nats-jetstream",
                                .server_setting = "natsServer",
                                .own_settings = settings,
                                .keda_headers = {"Topic", "RespTopic", "ErrorTopic", "Source-Name"},
                                .is_keda_serial = true,
                                .error_in_topic = error_in_subject,
                                .error_in_own_setting = error_in_setting,
                                .covers = subject_covers};

} // namespace troupe::brokers
