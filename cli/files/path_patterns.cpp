#include "cli/files/path_patterns.hpp"

#include "base/text.hpp"
#include "cli/files/text_file.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <span>

namespace troupe::cli {

namespace {

bool matches(std::span<const std::string> pattern, std::span<const std::string> path) {
  // `reaches[n]` is whether the pattern so far can match the path's first n segments.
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

path_patterns path_patterns::read(const fs::path& file) {
  std::error_code is_unreadable;
  const auto text = fs::is_regular_file(file, is_unreadable) ? read_text_file(file, 1) : "";
  const auto lines = split(text, '\n');
  return path_patterns{std::vector<std::string>(lines.begin(), lines.end())};
}

std::optional<bool> path_patterns::verdict_on(const fs::path& relative, bool is_folder) const {
  if (patterns_.empty())
    return std::nullopt;
  std::vector<std::string> path;
  for (const auto& segment : relative.lexically_normal())
    if (!segment.empty() && segment != ".")
      path.push_back(segment);
  if (path.empty() || path.back() == "..")
    return std::nullopt;
  const auto last = std::find_if(patterns_.rbegin(), patterns_.rend(), [&](const pattern& one) {
    return (!one.is_for_folders || is_folder) && matches(one.segments, path);
  });
  return last == patterns_.rend() ? std::nullopt : std::optional{!last->is_negated};
}

bool path_patterns::cover(const fs::path& relative, bool is_folder) const {
  for (auto path = relative.lexically_normal(); path.has_relative_path();
       path = path.parent_path(), is_folder = true)
    if (verdict_on(path, is_folder) == true)
      return true;
  return false;
}

} // namespace troupe::cli
