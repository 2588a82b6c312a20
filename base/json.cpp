#include "base/json.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <boost/json/parse.hpp>
#include <boost/json/parser.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <fmt/core.h>
#include <simdjson.h>

namespace troupe {

namespace {

const json::value& descend(const json::object* members, json_path path) {
  static const json::value nothing;
  const auto* found = &nothing;
  for (const auto key : path) {
    found = members != nullptr ? members->if_contains(key) : nullptr;
    if (found == nullptr)
      return nothing;
    members = found->if_object();
  }
  return *found;
}

void cut_below(json::value& value, std::size_t depth) {
  if (depth == 0 && value.is_structured())
    value = nullptr;
  else if (auto* members = value.if_object())
    for (auto& member : *members)
      cut_below(member.value(), depth - 1);
  else if (auto* items = value.if_array())
    for (auto& item : *items)
      cut_below(item, depth - 1);
}

json::value parse_up_to(std::string_view text, std::size_t max_depth) {
  json::parse_options options;
  options.max_depth = max_depth;
  options.allow_comments = true;
  json::parser parser{{}, options};
  json::error_code problem;
  const auto read = text.substr(0, parser.write(text, problem));
  if (problem)
    throw error{errc::bad_request,
                "invalid JSON in line " +
                    std::to_string(1 + std::count(read.begin(), read.end(), '\n')) + ": " +
                    problem.message()};
  return parser.release();
}

/// Boost.JSON writes 1.5 as `1.5E0`, which YAML 1.1 takes for text.
std::string scalar_text(const json::value& value) {
  if (!value.is_double())
    return json::serialize(value);
  std::array<char, 32> digits{};
  std::string text{digits.begin(),
                   std::to_chars(digits.begin(), digits.end(), value.get_double()).ptr};
  if (text.find('.') == std::string::npos)
    text.insert(std::min(text.find('e'), text.size()), ".0");
  return text;
}

/// `indent` begins with a line break, or is empty for a single line.
void write_json(const json::value& value, const std::string& indent, std::string& out) {
  const auto& members = members_at(value, {});
  const auto& items = items_at(value, {});
  if (members.empty() && items.empty()) {
    out += scalar_text(value);
    return;
  }
  const auto inner = indent.empty() ? indent : indent + "  ";
  out += value.is_object() ? '{' : '[';
  for (const auto& member : members) {
    out.append(inner).append(json::serialize(member.key())).append(indent.empty() ? ":" : ": ");
    write_json(member.value(), inner, out);
    out += ',';
  }
  for (const auto& item : items) {
    out += inner;
    write_json(item, inner, out);
    out += ',';
  }
  out.pop_back();
  out.append(indent).push_back(value.is_object() ? '}' : ']');
}

} // namespace

json::value parse_json(std::string_view text) {
  return parse_up_to(text, max_json_depth);
}

json::value parse_json_cut_at(std::string_view text, std::size_t depth) {
  constexpr std::size_t deepest_in_kubernetes = 10'010;
  auto value = parse_up_to(text, deepest_in_kubernetes);
  cut_below(value, depth);
  return value;
}

json::value parse_json_parts(std::string_view text, std::initializer_list<json_path> paths) {
  simdjson::dom::parser parser;
  const auto root = parser.parse(text.data(), text.size());
  if (root.error() != simdjson::SUCCESS)
    throw error{errc::bad_request, fmt::format("invalid JSON: {}", error_message(root.error()))};
  json::value parts;
  for (const auto path : paths) {
    auto found = root;
    auto* place = &parts;
    for (const auto key : path) {
      found = found[key];
      place = &(place->is_object() ? place->get_object() : place->emplace_object())[key];
    }
    if (simdjson::dom::element part; found.get(part) == simdjson::SUCCESS)
      *place = parse_json_cut_at(simdjson::minify(part), max_json_depth);
  }
  return parts;
}

std::string member_text(std::string_view object, std::string_view name) {
  const simdjson::padded_string padded{object};
  simdjson::ondemand::parser parser;
  auto document = parser.iterate(padded);
  std::string_view text;
  return simdjson::to_json_string(document[name]).get(text) == simdjson::SUCCESS
             ? std::string{trim(text)}
             : "";
}

bool is_json(std::string_view text) {
  json::error_code problem;
  json::parse_options options;
  options.max_depth = max_json_depth;
  (void)json::parse(text, problem, {}, options);
  return !problem;
}

json::value json_or_null(std::string_view text) {
  try {
    return parse_json(text);
  } catch (const error&) {
    return nullptr;
  }
}

const json::value& value_at(const json::object& root, json_path path) {
  return descend(&root, path);
}

const json::value& value_at(const json::value& root, json_path path) {
  return path.size() == 0 ? root : descend(root.if_object(), path);
}

json::object& object_at(json::object& root, json_path path) {
  auto* members = &root;
  for (const auto key : path) {
    auto& child = (*members)[key];
    members = child.is_object() ? &child.get_object() : &child.emplace_object();
  }
  return *members;
}

std::string to_pretty_json(const json::value& value) {
  std::string text;
  write_json(value, "\n", text);
  return text;
}

std::string to_compact_json(const json::value& value) {
  std::string text;
  write_json(value, "", text);
  return text;
}

} // namespace troupe
