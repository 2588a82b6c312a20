#include "cli/files/env_file.hpp"

#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/files/text_file.hpp"
#include "cli/output.hpp"

#include <re2/re2.h>

#include <algorithm>

namespace troupe::cli {

namespace {

/// Only a quote needs an escape. Any other backslash may be part of a path or a password.
std::string unescaped(std::string_view text) {
  std::string value;
  while (!text.empty()) {
    const auto piece = text.substr(0, text.starts_with('\\') ? 2 : 1);
    value += piece == "\\\"" ? "\"" : piece;
    text.remove_prefix(piece.size());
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
    const auto place = [&] {
      return path.string() + ':' + std::to_string(1 + std::count(text.data(), start, '\n')) + ": ";
    };
    std::string key;
    std::string value;
    if (RE2::Consume(&rest, blank))
      continue;
    if (!RE2::Consume(&rest, assignment, &key))
      refuse(place() + "expected KEY=VALUE");
    if (RE2::Consume(&rest, in_double_quotes, &value)) {
      values[key] = unescaped(value);
      if (value.find("\\n") != std::string::npos || value.find("\\\\") != std::string::npos)
        warn(place() + "the backslashes in " + key + " stay as they are; for a line break, " +
             "break the line inside the quotes, or use single quotes to silence this");
    } else if (RE2::Consume(&rest, in_single_quotes, &value)) {
      values[key] = value;
    } else if (RE2::Consume(&rest, bare, &value)) {
      values[key] = trim(value);
    } else {
      refuse(place() + "the value of " + key +
             " has a quote that is never closed, or text after it");
    }
  }
  return values;
}

} // namespace troupe::cli
