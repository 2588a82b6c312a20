#include "resources/field.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace troupe {

namespace dom = simdjson::dom;

namespace {

/// Keeps the answer to a thoroughly wrong object short. Counted per severity.
constexpr std::ptrdiff_t max_findings = 32;

bool is_zero(dom::element value) {
  switch (value.type()) {
  case dom::element_type::OBJECT:
    for (const auto member : dom::object{value})
      if (!is_zero(member.value))
        return false;
    return true;
  case dom::element_type::ARRAY:
    return dom::array{value}.size() == 0;
  case dom::element_type::STRING:
    return std::string_view{value}.empty();
  case dom::element_type::BOOL:
    return !bool{value};
  case dom::element_type::NULL_VALUE:
    return true;
  default:
    return double{value} == 0;
  }
}

} // namespace

field::field(dom::element root, std::vector<finding>& findings) : field{root, {}, findings} {}

field::field(std::optional<dom::element> value, std::string path, std::vector<finding>& findings)
    : value_{value && value->is_null() ? std::nullopt : value}, path_{std::move(path)},
      findings_{&findings} {}

template <class T>
std::optional<T> field::as(const char* expected) const {
  if (!value_)
    return std::nullopt;
  T typed{};
  if (value_->get(typed) == simdjson::SUCCESS)
    return typed;
  invalid(std::string{"must be "}.append(expected));
  return std::nullopt;
}

field field::operator[](std::string_view key) const {
  std::optional<dom::element> child;
  dom::element found;
  if (const auto object = as<dom::object>("an object"))
    if (object->at_key(key).get(found) == simdjson::SUCCESS)
      child = found;
  return {child, path_ + (path_.empty() ? "" : ".") + std::string{key}, *findings_};
}

std::vector<field> field::items() const {
  std::vector<field> all;
  if (const auto array = as<dom::array>("a list"))
    for (const auto item : *array)
      all.push_back({item, path_ + '[' + std::to_string(all.size()) + ']', *findings_});
  return all;
}

std::vector<std::pair<std::string, field>> field::members() const {
  std::vector<std::pair<std::string, field>> all;
  if (const auto object = as<dom::object>("an object"))
    for (const auto [key, value] : *object)
      all.emplace_back(key, field{value, (path_ + '[').append(key) + ']', *findings_});
  return all;
}

bool field::has_content() const {
  return value_ && !is_zero(*value_);
}

std::string field::json() const {
  return value_ ? simdjson::minify(*value_) : "";
}

std::string field::text() const {
  return std::string{as<std::string_view>("a string").value_or("")};
}

std::vector<std::string> field::texts() const {
  std::vector<std::string> all;
  for (const auto& item : items())
    all.push_back(item.text());
  return all;
}

bool field::flag() const {
  return as<bool>("true or false").value_or(false);
}

std::optional<std::int64_t> field::number(std::int64_t min, std::int64_t max) const {
  const auto value = as<std::int64_t>("a whole number");
  if (!value || (*value >= min && *value <= max))
    return value;
  invalid("must be between " + std::to_string(min) + " and " + std::to_string(max));
  return std::nullopt;
}

std::string field::one_of(std::initializer_list<std::string_view> choices) const {
  auto value = text();
  if (!value.empty() && std::find(choices.begin(), choices.end(), value) == choices.end())
    invalid("must be one of " + join({choices.begin(), choices.end()}, ", "));
  return value;
}

std::string field::label() const {
  auto value = text();
  if (!value.empty() && !is_dns_label(value))
    invalid(label_rule);
  return value;
}

std::string field::bytes() const {
  auto decoded = base64_decode(text());
  if (!decoded)
    invalid("must be base64");
  return std::move(decoded).value_or("");
}

const field& field::required() const {
  if (!value_ || (value_->is_string() && !has_content()))
    invalid("is required");
  return *this;
}

void field::invalid(std::string message) const {
  record(finding::severity::invalid, std::move(message));
}

void field::unsupported(std::string message) const {
  record(finding::severity::unsupported, std::move(message));
}

void field::ignored_if_set(std::string message) const {
  if (has_content())
    record(finding::severity::ignored, std::move(message));
}

void field::record(finding::severity level, std::string message) const {
  const auto same_level = [&](const finding& known) { return known.level == level; };
  const auto same = [&](const finding& known) { return same_level(known) && known.field == path_; };
  if (std::count_if(findings_->begin(), findings_->end(), same_level) < max_findings &&
      std::none_of(findings_->begin(), findings_->end(), same))
    findings_->push_back({level, path_, std::move(message)});
}

} // namespace troupe
