#include "cli/redactor.hpp"

#include "base/text.hpp"
#include "base/url.hpp"
#include "resources/versions.hpp"

#include <re2/re2.h>

namespace troupe::cli {

namespace {

constexpr const char* hidden = "(hidden)";

const RE2& url_login() {
  static const RE2 pattern{R"(://([^\s/]+)@)"};
  return pattern;
}

const RE2& url_query() {
  static const RE2 pattern{R"((://[^\s?]+\?)([^\s"']+))"};
  return pattern;
}

void hide_from(std::size_t first, json::value& words) {
  if (auto* items = words.if_array())
    for (auto i = first; i < items->size(); ++i)
      (*items)[i] = hidden;
}

} // namespace

bool is_credential(std::string_view setting) {
  static const RE2 words{"(?i)pass|token|secret|key|cred"};
  return RE2::PartialMatch(setting, words);
}

std::string without_logins(std::string text) {
  RE2::GlobalReplace(&text, url_login(), "://");
  return text;
}

json::value redactor::strip(kind what, json::value object) {
  auto& members = object.as_object();
  // Both `managedFields` and kubectl's annotation repeat the object.
  object_at(members, {"metadata"}).erase("managedFields");
  if (!members_at(object, {"metadata", "annotations"}).empty())
    object_at(members, {"metadata", "annotations"})
        .erase("kubectl.kubernetes.io/last-applied-configuration");

  if (const auto carried = text_at(object, {"metadata", "annotations", carried_version_annotation});
      !carried.empty())
    object_at(members, {"metadata", "annotations"})[carried_version_annotation] =
        json_or_null(carried);
  for (const auto* part : {"data", "binaryData", "stringData"})
    if (members.contains(part))
      for (auto& entry : object_at(members, {part})) {
        learn(base64_decode(text_at(entry.value(), {})).value_or(""));
        take(entry.value());
      }
  if (what == kind::queue_trigger)
    for (auto& setting : object_at(members, {"spec", "metadata"}))
      if (is_credential(setting.key()))
        take(setting.value());
  strip_fields(object);
  return object;
}

void redactor::take(json::value& secret) {
  learn(text_at(secret, {}));
  secret = hidden;
}

void redactor::strip_fields(json::value& value) {
  if (const auto* text = value.if_string())
    learn_from_url(*text);
  if (auto* items = value.if_array())
    for (auto& item : *items)
      strip_fields(item);
  if (!value.is_object())
    return;
  for (auto& member : value.get_object()) {
    const auto key = member.key();
    if (key == "literal")
      member.value() = hidden;
    else if (key == "value" &&
             value.get_object().contains("name")) // A variable, or a probe's header.
      take(member.value());
    else if (key == "args" || key == "command")
      hide_from(key == "command" ? 1 : 0, member.value());
    else
      strip_fields(member.value());
  }
}

void redactor::learn_from_url(std::string_view text) {
  if (std::string login; RE2::PartialMatch(text, url_login(), &login))
    learn(login.substr(login.find(':') + 1));
}

void redactor::learn(std::string_view secret) {
  auto pieces = split(secret, '\n');
  pieces.push_back(secret);
  for (const auto untrimmed : pieces) {
    const auto piece = trim(untrimmed);
    if (piece.size() < min_secret_bytes)
      continue;
    const auto quoted = json::serialize(json::string{piece});
    const auto encoded = base64_encode(piece);
    for (const auto& spelling : {std::string{piece}, quoted.substr(1, quoted.size() - 2),
                                 encoded.substr(0, encoded.find('=')), percent_encode(piece)})
      secrets_[spelling.substr(0, min_secret_bytes)].insert(spelling);
  }
}

std::string redactor::scrub_text(std::string_view text) const {
  std::string clean;
  // Secrets may overlap, so check every offset, even inside a secret that is being hidden.
  for (std::size_t at = 0, hidden_until = 0; at < text.size(); ++at) {
    const auto rest = text.substr(at);
    const auto was_hidden = at < hidden_until;
    if (const auto found = secrets_.find(rest.substr(0, min_secret_bytes)); found != secrets_.end())
      for (const auto& secret : found->second)
        if (rest.starts_with(secret))
          hidden_until = std::max(hidden_until, at + secret.size());
    if (at >= hidden_until)
      clean += rest.front();
    else if (!was_hidden)
      clean += hidden;
  }
  RE2::GlobalReplace(&clean, url_login(), std::string{"://"} + hidden + '@');
  RE2::GlobalReplace(&clean, url_query(), std::string{"\\1"} + hidden);
  return clean;
}

json::value redactor::scrub(json::value value) const {
  if (const auto* text = value.if_string())
    return json::string{valid_utf8(scrub_text(*text))};
  if (auto* items = value.if_array())
    for (auto& item : *items)
      item = scrub(std::move(item));
  static const RE2 message{"message|buildlog|trouble|cause|error|lastError|blocked|troupe/release"};
  if (auto* members = value.if_object())
    for (auto& member : *members)
      member.value() = hides_messages_ && RE2::FullMatch(std::string{member.key()}, message)
                           ? json::value(hidden)
                           : scrub(std::move(member.value()));
  return value;
}

} // namespace troupe::cli
