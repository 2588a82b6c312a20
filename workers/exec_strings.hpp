#pragma once

// A child's arguments and variables, as `posix_spawn` takes them.

#include "resources/kinds.hpp"

#include <string>
#include <vector>

namespace troupe::workers {

/// Each as `NAME=VALUE`.
[[nodiscard]] inline std::vector<std::string> assignments_of(const string_map& variables) {
  std::vector<std::string> assignments;
  for (const auto& [name, value] : variables)
    assignments.emplace_back(name).append("=").append(value);
  return assignments;
}

/// The pointers point into `words`, and the last is null.
[[nodiscard]] inline std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (auto& word : words)
    pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

} // namespace troupe::workers
