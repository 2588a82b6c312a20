#pragma once

#include <boost/json/array.hpp>
#include <boost/json/object.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

// Reading and changing objects that must keep the fields we do not know. A reader yields the
// empty value wherever the path is missing or holds another type.
namespace troupe {

namespace json = boost::json;

using json_path = std::initializer_list<std::string_view>;

inline constexpr std::size_t max_json_depth = 100;

/// Accepts comments. Throws `errc::bad_request`, with the line.
[[nodiscard]] json::value parse_json(std::string_view text);

/// Takes all that Kubernetes can store: what lies deeper than `depth` becomes null, and an integer
/// beyond 64 bits a double. Otherwise one odd object would make a whole list unreadable.
[[nodiscard]] json::value parse_json_cut_at(std::string_view text, std::size_t depth);

/// Only the values at these paths, for one of many large objects: simdjson reads the text, and
/// nothing is built for the rest. Throws `errc::bad_request`.
[[nodiscard]] json::value parse_json_parts(std::string_view text,
                                           std::initializer_list<json_path> paths);

/// The JSON of one member as it is written, so that its numbers keep their digits. Empty if absent.
[[nodiscard]] std::string member_text(std::string_view object, std::string_view name);

/// By the standard, so without comments, and at most `max_json_depth` deep.
[[nodiscard]] bool is_json(std::string_view text);

/// Null if the text is not JSON.
[[nodiscard]] json::value json_or_null(std::string_view text);

[[nodiscard]] const json::value& value_at(const json::object& root, json_path path);
[[nodiscard]] const json::value& value_at(const json::value& root, json_path path);

template <class Json>
[[nodiscard]] std::string text_at(const Json& root, json_path path) {
  const auto* text = value_at(root, path).if_string();
  return text != nullptr ? std::string{text->subview()} : "";
}

template <class Json>
[[nodiscard]] std::int64_t number_at(const Json& root, json_path path) {
  const auto& value = value_at(root, path);
  // A number that was built in code, not parsed, may be stored as unsigned.
  if (const auto* count = value.if_uint64(); count && std::in_range<std::int64_t>(*count))
    return static_cast<std::int64_t>(*count);
  return value.is_int64() ? value.get_int64() : 0;
}

template <class Json>
[[nodiscard]] double real_at(const Json& root, json_path path) {
  const auto& value = value_at(root, path);
  return value.is_double() ? value.get_double() : static_cast<double>(number_at(root, path));
}

template <class Json>
[[nodiscard]] const json::array& items_at(const Json& root, json_path path) {
  static const json::array none;
  const auto* items = value_at(root, path).if_array();
  return items != nullptr ? *items : none;
}

template <class Json>
[[nodiscard]] const json::object& members_at(const Json& root, json_path path) {
  static const json::object none;
  const auto* members = value_at(root, path).if_object();
  return members != nullptr ? *members : none;
}

/// From a map of strings.
[[nodiscard]] json::object object_of_texts(const auto& texts) {
  json::object object;
  for (const auto& [name, text] : texts)
    object[name] = text;
  return object;
}

// Unlike `json::serialize`, these write `1.5` and not `1.5E0`.
[[nodiscard]] std::string to_pretty_json(const json::value& value);
[[nodiscard]] std::string to_compact_json(const json::value& value);

/// Makes the objects along the path, in place of whatever else is there.
[[nodiscard]] json::object& object_at(json::object& root, json_path path);

} // namespace troupe
