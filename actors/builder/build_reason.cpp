#include "actors/builder/build_reason.hpp"

#include "base/text.hpp"

#include <algorithm>

namespace troupe::actors {

std::string full_reason(const build_result& result) {
  constexpr std::string_view prefix = "build: ";
  constexpr std::size_t max_cause_bytes = 512;
  // The launcher and a builder's server may each add a line about the exit.
  constexpr std::size_t last_lines = 3;
  if (!result.reason.starts_with("the build command exited"))
    return result.reason;
  const auto lines = split(trim(result.log), '\n');
  for (std::size_t back = 1; back <= std::min(last_lines, lines.size()); ++back)
    if (const auto line = lines[lines.size() - back]; line.starts_with(prefix))
      return result.reason + ": " + valid_utf8(line.substr(prefix.size(), max_cause_bytes));
  return result.reason;
}

} // namespace troupe::actors
