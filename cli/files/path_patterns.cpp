#include "cli/files/path_patterns.hpp"

#include "messages/text.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace troupe::cli {

namespace {

bool matches(std::span<const std::string> pattern, std::span<const std::string> path) {
  // Whether the pattern so far can stand for that many of the path's segments.
  std::vector<bool> reaches(path.size() + 1);
  reaches.front() = true;
  for (const auto& segment : pattern) {
    std::vector<bool> next(reaches.size());
    const auto may_be_empty = segment == "**" && &segment != &pattern.back();
    for (std::size_t count = 0; count < next.size(); ++count)
      next[count] = (may_be_empty && reaches[count]) ||
                    (count > 0 && (reaches[count - 1] || (segment == "**" && next[count - 1])) &&
                     fnmatch(segment.c_str(), path[count - 1].c_str(), 0) == 0);
    reaches = std::move(next);
  }
  return reaches.back();
}

} // namespace

path_patterns::path_patterns(const std::vector<std::string>& lines) {
  for (const auto& line : lines) {
    auto text = trim(line);
    if (text.empty() || text.starts_with('#'))
      continue;
    auto& added = patterns_.emplace_back(pattern{{}, text.starts_with('!'), text.ends_with('/')});
    text.remove_prefix(added.is_negated ? 1 : 0);
    if (text.find('/') >= text.size() - 1)
      added.segments.emplace_back("**");
    for (const auto segment : split(text, '/'))
      if (!segment.empty() && segment != ".")
        added.segments.emplace_back(segment);
  }
}

bool path_patterns::cover(const fs::path& relative, bool is_folder) const {
  std::vector<std::string> path;
  for (const auto& segment : relative.lexically_normal())
    if (!segment.empty() && segment != ".")
      path.push_back(segment);
  for (std::size_t depth = 1; depth <= path.size(); ++depth) {
    const auto last = std::find_if(patterns_.rbegin(), patterns_.rend(), [&](const pattern& one) {
      return (!one.is_for_folders || is_folder || depth < path.size()) &&
             matches(one.segments, std::span{path}.first(depth));
    });
    if (last != patterns_.rend() && !last->is_negated)
      return true;
  }
  return false;
}

} // namespace troupe::cli
