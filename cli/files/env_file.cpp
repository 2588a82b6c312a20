#include "cli/files/env_file.hpp"

#include "cli/command.hpp"
#include "cli/files/text_file.hpp"
#include "messages/text.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace troupe::cli {

namespace {

std::string unescaped(std::string_view text) {
  std::string value;
  for (; !text.empty(); text.remove_prefix(1)) {
    const auto is_escape =
        text.starts_with("\\n") || text.starts_with("\\\"") || text.starts_with("\\\\");
    text.remove_prefix(is_escape ? 1 : 0);
    value += is_escape && text.front() == 'n' ? '\n' : text.front();
  }
  return value;
}

} // namespace

string_map read_env_file(const fs::path& path) {
  static const RE2 blank{R"([ \t]*(?:#.*)?\n)", RE2::Latin1};
  static const RE2 assignment{R"([ \t]*(?:export[ \t]+)?([-.\w]+)[ \t]*=)", RE2::Latin1};
  static const RE2 in_double_quotes{R"re([ \t]*"((?s:[^"\\]|\\.)*)"[ \t]*(?:#.*)?\n)re",
                                    RE2::Latin1};
  static const RE2 in_single_quotes{R"([ \t]*'([^']*)'[ \t]*(?:#.*)?\n)", RE2::Latin1};
  static const RE2 bare{R"(([ \t]*[^'" \t\n].*?)??(?:[ \t]+(?:#.*)?)?\n)", RE2::Latin1};

  const auto text = read_text_file(path, 2) + '\n';
  string_map values;
  for (re2::StringPiece rest{text}; !rest.empty();) {
    const auto* const start = rest.data();
    const auto refuse_line = [&](const std::string& why) {
      refuse(path.string() + ':' + std::to_string(1 + std::count(text.data(), start, '\n')) + ": " +
             why);
    };
    std::string key;
    std::string value;
    if (RE2::Consume(&rest, blank))
      continue;
    if (!RE2::Consume(&rest, assignment, &key))
      refuse_line("expected KEY=VALUE");
    if (RE2::Consume(&rest, in_double_quotes, &value))
      values[key] = unescaped(value);
    else if (RE2::Consume(&rest, in_single_quotes, &value))
      values[key] = value;
    else if (RE2::Consume(&rest, bare, &value))
      values[key] = trim(value);
    else
      refuse_line("the value of " + key + " has a quote that is never closed, or text after it");
  }
  return values;
}

} // namespace troupe::cli
