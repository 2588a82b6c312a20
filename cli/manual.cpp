#include "cli/manual.hpp"

#include "base/build_info.hpp"
#include "base/text.hpp"

namespace troupe::cli {

namespace {

constexpr std::string_view closing = R"(.SH EXIT STATUS
0 for success, and 1 after an error.
.SH FILES
.TP
.I /usr/share/doc/troupe/
The manual, with the variables and the data folder in settings.md.
)";

std::string escaped(std::string_view text) {
  std::string roff;
  for (const char c : text) {
    if (c == '\'')
      roff += "\\(aq";
    else if (c == '\\')
      roff += "\\e";
    else
      roff.append(c == '-' ? "\\" : "").append(1, c);
  }
  return roff;
}

/// Starts with `\&`, so that roff does not take a leading dot for a request.
std::string line_of(std::string_view text) {
  return "\\&" + escaped(text) + '\n';
}

std::string entries_for(const flags& options) {
  std::string roff;
  for (const auto& one : options)
    if (one.is_shown())
      roff += ".TP\n\\fB" + escaped(join(one.spellings(), ", ")) + "\\fR" +
              (one.value == takes::nothing ? "" : ' ' + one.placeholder()) + '\n' +
              line_of(one.full_help());
  return roff;
}

std::string example_of(const command& described) {
  std::string roff;
  for (const auto line : split(described.example, '\n'))
    roff += line_of(trim(line));
  return described.example.empty() ? "" : ".PP\n.EX\n" + roff + ".EE\n";
}

std::string sections_below(const command& parent, const std::string& path) {
  std::string roff;
  for (const auto& child : parent.children) {
    if (child.help.empty())
      continue;
    const auto names = split(child.names, ',');
    const auto own_path = path + ' ' + std::string{names.front()};
    roff += ".SS \"" + escaped(trim(own_path + ' ' + child.operands)) + "\"\n" +
            line_of(child.help + '.');
    if (names.size() > 1)
      roff += line_of("Also: " + join({names.begin() + 1, names.end()}, ", ") + '.');
    roff += entries_for(child.options) + example_of(child) + sections_below(child, own_path);
  }
  return roff;
}

} // namespace

std::string manual_of(const command& root) {
  const auto& build = this_build();
  return ".TH TROUPE 1 \"" + std::string{build.date}.substr(0, 10) + "\" \"Troupe " +
         std::string{build.version} + "\"\n" +
         ".SH NAME\ntroupe \\- a serverless platform in one binary\n"
         ".SH SYNOPSIS\n.B troupe\n.I COMMAND\n.RI [ FLAG ...]\n"
         ".SH DESCRIPTION\n" +
         line_of(root.help) + example_of(root) + ".SH OPTIONS\n" + entries_for(root.options) +
         ".SH COMMANDS\n" + sections_below(root, root.names) + std::string{closing};
}

} // namespace troupe::cli
