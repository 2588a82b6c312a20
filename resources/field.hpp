#pragma once

#include "resources/names.hpp"
#include "resources/resources.hpp"

#include <simdjson.h>

#include <initializer_list>
#include <limits>

namespace troupe {

/// A place in an object's JSON. Reading it as the wrong type records a finding and yields the
/// default, so that one pass reports every problem. Absent and `null` read as unset.
class field {
public:
  field(simdjson::dom::element root, std::vector<finding>& findings);

  [[nodiscard]] field operator[](std::string_view key) const;
  [[nodiscard]] std::vector<field> items() const;
  [[nodiscard]] std::vector<std::pair<std::string, field>> members() const;

  [[nodiscard]] bool present() const { return value_.has_value(); }

  /// Whether it holds anything but the zero values that Go clients write for unset fields.
  [[nodiscard]] bool has_content() const;

  /// Minified. Empty if absent.
  [[nodiscard]] std::string json() const;

  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::optional<std::int64_t>
  number(std::int64_t min = 0, std::int64_t max = std::numeric_limits<std::int32_t>::max()) const;

  /// The text, which must be empty or among `choices`.
  [[nodiscard]] std::string one_of(std::initializer_list<std::string_view> choices) const;

  /// The text, which must be empty or a DNS-1123 label.
  [[nodiscard]] std::string label() const;

  /// The bytes that its base64 text stands for.
  [[nodiscard]] std::string bytes() const;

  /// Records that it is missing, if it is.
  const field&
  required() const; // NOLINT(modernize-use-nodiscard): also called for the check alone.

  void invalid(std::string message) const;
  void unsupported(std::string message) const;

  /// Records, if it has content, that the object works but this field has no effect.
  void ignored_if_set(std::string message) const;

private:
  field(std::optional<simdjson::dom::element> value, std::string path,
        std::vector<finding>& findings);

  template <class T>
  std::optional<T> as(const char* expected) const;

  void record(finding::severity level, std::string message) const;

  std::optional<simdjson::dom::element> value_;
  std::string path_;
  std::vector<finding>* findings_;
};

} // namespace troupe
