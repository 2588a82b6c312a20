#include "base/digest.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>

namespace troupe::specs {

namespace {

constexpr std::size_t max_total_bytes = 1U << 20U;

/// Keys become file names.
bool is_safe_key(std::string_view key) {
  const auto allowed = [](char c) {
    return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
  };
  return !key.empty() && key.size() <= 253 && key != "." && !key.starts_with("..") &&
         std::all_of(key.begin(), key.end(), allowed);
}

file_set_spec read_files(const field& encoded, const field& plain, const field& whole) {
  file_set_spec result;
  for (const auto* source : {&encoded, &plain}) {
    for (const auto& [key, value] : source->members()) {
      if (!is_safe_key(key))
        value.invalid("a key must be letters, digits, '-', '_' and '.', and not start with '..'");
      result.files[key] = source == &encoded ? value.bytes() : value.text();
    }
  }
  sha256 hash;
  std::size_t total = 0;
  for (const auto& [key, content] : result.files) {
    hash.add_parts({key, content});
    total += content.size();
  }
  if (total > max_total_bytes)
    whole.invalid("may hold at most " + std::to_string(max_total_bytes) + " bytes in all");
  result.digest = hash.hex();
  return result;
}

/// Unknown fields are accepted, so a key in the wrong case would silently lose every file.
void report_misspelt(const field& object) {
  for (const auto& [key, value] : object.members())
    for (const std::string known : {"data", "stringData", "binaryData"})
      if (key != known && equal_ignoring_case(key, known))
        object[key].ignored_if_set("has no effect; write " + known);
}

} // namespace

file_set_spec read_secret(const spec_input& from) {
  const auto& object = from.object;
  report_misspelt(object);
  return read_files(object["data"], object["stringData"], object["data"]);
}

file_set_spec read_config_map(const spec_input& from) {
  const auto& object = from.object;
  report_misspelt(object);
  return read_files(object["binaryData"], object["data"], object["data"]);
}

} // namespace troupe::specs
