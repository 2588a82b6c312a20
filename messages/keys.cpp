#include "messages/keys.hpp"

#include "base/url.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe {

namespace {

constexpr std::size_t max_key_bytes = 512;

/// The key, and the words for where it was looked for.
std::pair<std::string, std::string_view>
read_key(const keyed_spec& keyed, const header_list& headers, std::string_view path) {
  if (keyed.from == keyed_spec::source::query)
    return {query_parameter(path, keyed.name), "query parameter"};
  if (keyed.from == keyed_spec::source::header)
    return {std::string{find_header(headers, keyed.name)}, "header"};
  return {std::string{find_header(headers, "X-Fission-Params-" + keyed.name)}, "route variable"};
}

} // namespace

std::string changes_too_large() {
  return fmt::format("the turn's changes exceed {} MiB; spread them over several turns",
                     max_changes_bytes >> 20U);
}

std::string error_in_key(std::string_view key) {
  if (!key.empty() && key.size() <= max_key_bytes && std::ranges::none_of(key, is_control) &&
      valid_utf8(key) == key)
    return {};
  return fmt::format("a key must be 1 to {} bytes of UTF-8, without control characters",
                     max_key_bytes);
}

outcome<std::string> key_of(const keyed_spec* keyed, const header_list& headers,
                            std::string_view path) {
  std::string key;
  if (const auto named = find_header(headers, key_header); !named.empty()) {
    key = percent_decode(named).value_or("");
  } else if (keyed == nullptr) {
    return key;
  } else {
    std::string_view place;
    std::tie(key, place) = read_key(*keyed, headers, path);
    if (key.empty())
      return failure{errc::bad_request,
                     fmt::format("the call has no key; give it the {} '{}', or name the key in "
                                 "send, call or 'fn test --key'",
                                 place, keyed->name)};
  }
  if (auto why = error_in_key(key); !why.empty())
    return failure{errc::bad_request, std::move(why)};
  return key;
}

} // namespace troupe
