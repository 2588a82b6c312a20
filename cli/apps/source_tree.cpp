#include "cli/apps/source_tree.hpp"

#include "cli/files/text_file.hpp"

#include <re2/re2.h>

#include <algorithm>
#include <map>

namespace troupe::cli {

namespace {

constexpr std::uint64_t max_file_mebibytes = 1;

/// Latin-1, so that a file's stray bytes hide no match.
const RE2& compiled(std::string_view pattern) {
  static std::map<std::string, RE2, std::less<>> known;
  return known.try_emplace(std::string{pattern}, "(?m)" + std::string{pattern}, RE2::Latin1)
      .first->second;
}

} // namespace

std::vector<std::string>
source_tree::code_files(std::initializer_list<std::string_view> extensions) const {
  constexpr auto foreign =
      R"((^|/)(\.|(node_modules|site-packages|vendor|tests?|__tests__|testdata|examples?|docs)/|test_|conftest\.py))"
      R"(|(_test|\.test|\.spec|\.d|\.min|\.config)\.\w+$)";
  std::vector<std::string> names;
  for (const auto& [name, path] : members_)
    if (std::ranges::count(extensions, path.extension().native()) > 0 && !mentions(name, foreign))
      names.push_back(name);
  return names;
}

std::string source_tree::text_of(const std::string& name) const {
  const auto found = members_.find(name);
  if (found == members_.end() || !fs::is_regular_file(found->second) ||
      fs::file_size(found->second) > max_file_mebibytes << 20U)
    return "";
  return read_text_file(found->second, max_file_mebibytes);
}

bool mentions(std::string_view text, std::string_view pattern) {
  return RE2::PartialMatch(text, compiled(pattern));
}

std::vector<std::string> captures(std::string_view text, std::string_view pattern) {
  std::vector<std::string> all;
  re2::StringPiece rest{text};
  for (std::string group; RE2::FindAndConsume(&rest, compiled(pattern), &group);)
    all.push_back(group);
  return all;
}

} // namespace troupe::cli
