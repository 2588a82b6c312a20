#include "cli/output.hpp"

#include "base/terminal.hpp"
#include "base/text.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <fmt/core.h>
#include <iostream>
#include <set>

namespace troupe::cli {

namespace {

struct warning_state {
  bool shown = true;
  std::set<std::string> seen;
};

warning_state& warnings() {
  static warning_state state;
  return state;
}

/// yaml-cpp would leave `true`, `010` or `2026-01-01` bare, and they would come back as other
/// types.
void write_yaml_text(YAML::Emitter& out, const std::string& text) {
  static const RE2 plain{R"([A-Za-z/][\w./{}@=+:-]*[\w./}=+-])"};
  static const RE2 keyword{"(?i)true|false|yes|no|on|off|null"};
  if (!RE2::FullMatch(text, plain) || RE2::FullMatch(text, keyword))
    out << YAML::DoubleQuoted;
  out << text;
}

void write_yaml(YAML::Emitter& out, const json::value& value) {
  if (const auto* members = value.if_object()) {
    out << (members->empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& member : *members) {
      write_yaml_text(out << YAML::Key, member.key());
      write_yaml(out << YAML::Value, member.value());
    }
    out << YAML::EndMap;
  } else if (const auto* items = value.if_array()) {
    out << (items->empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const auto& item : *items)
      write_yaml(out, item);
    out << YAML::EndSeq;
  } else if (value.is_string()) {
    write_yaml_text(out, text_at(value, {}));
  } else if (value.is_null()) {
    out << YAML::Null;
  } else {
    out << to_pretty_json(value);
  }
}

const json::value& field_of(const json::value& object, std::string_view field) {
  const auto* value = &object;
  for (const auto key : split(field, '.'))
    value = &value_at(*value, {key});
  return *value;
}

std::string why_not_ready(const json::value& object) {
  const auto& ready = condition_of(object, "Ready");
  return text_at(ready, {"status"}) == "True"
             ? text_at(condition_of(object, "Supported"), {"message"})
             : text_at(ready, {"message"});
}

} // namespace

column field_column(std::string heading, std::string field, std::string absent) {
  return {std::move(heading),
          [field = std::move(field), absent = std::move(absent)](const json::value& object) {
            const auto& value = field_of(object, field);
            if (value.is_null())
              return absent;
            return value.is_string() ? text_at(value, {}) : to_pretty_json(value);
          }};
}

column time_column(std::string heading, std::string field) {
  return {std::move(heading), [field = std::move(field)](const json::value& object) {
            return rounded_time(real_at(field_of(object, field), {}));
          }};
}

std::string noun_of(kind what) {
  return std::string{info_of(what).noun};
}

std::string listed(const json::array& texts) {
  std::vector<std::string> words;
  for (const auto& text : texts)
    words.push_back(text_at(text, {}));
  return join(words, ",");
}

std::string one_line(std::string_view bytes, std::size_t max_bytes) {
  auto text = valid_utf8(bytes.substr(0, max_bytes));
  std::ranges::replace_if(text, is_control, ' ');
  return text + (bytes.size() > max_bytes ? "..." : "");
}

void print_fields(const json::value& object, const columns& fields) {
  for (const auto& [title, cell] : fields)
    if (const auto text = cell(object); !text.empty())
      say(fmt::format("{:<10}{}", title + ':', text));
}

std::string counted(std::int64_t count, const std::string& noun) {
  return std::to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string rounded_time(double milliseconds) {
  if (milliseconds == 0)
    return "-";
  if (milliseconds < 999.5)
    return fmt::format("{:.3g}ms", milliseconds);
  return milliseconds < 100'000 ? fmt::format("{:.3g}s", milliseconds / 1000)
                                : fmt::format("{:.0f}s", milliseconds / 1000);
}

column ready_column() {
  return {"READY", [](const json::value& object) {
            const auto status = text_at(condition_of(object, "Ready"), {"status"});
            return status.empty() ? "Unknown" : status;
          }};
}

const json::value& condition_of(const json::value& object, std::string_view type) {
  static const json::value none;
  for (const auto& condition : items_at(object, {"status", "conditions"}))
    if (equal_ignoring_case(text_at(condition, {"type"}), type))
      return condition;
  return none;
}

flag output_flag() {
  return {"output,o", takes::text, "Format: wide, json or yaml"};
}

bool print_document(const arguments& args, const json::value& value) {
  const auto format = args.text("output");
  if (format.empty() || format == "wide")
    return false;
  if (format != "json" && format != "yaml")
    refuse("--output must be wide, json or yaml, not '" + format + "'");
  say(terminal_safe_document(format == "json" ? to_pretty_json(value) : to_yaml(value)));
  return true;
}

void print_objects(const arguments& args, const json::value& objects, columns layout) {
  if (print_document(args, objects))
    return;
  if (args.text("output") == "wide")
    layout.insert(layout.end(), {field_column("CREATED", "metadata.creationTimestamp"),
                                 {"MESSAGE", why_not_ready}});
  print_table(objects.is_array() ? objects.get_array() : json::array(1, objects), layout);
}

std::vector<std::string> lines_of_table(const json::array& rows, const columns& layout) {
  std::vector<std::string> lines(rows.size() + 1);
  for (const auto& [heading, cell] : layout) {
    std::size_t width = 0;
    for (const auto& line : lines)
      width = std::max(width, line.empty() ? 0 : line.size() + 1);
    for (std::size_t i = 0; i < lines.size(); ++i) {
      auto text = i == 0 ? heading : cell(rows[i - 1]);
      // A user's text must not break the row or steer the terminal.
      std::replace_if(text.begin(), text.end(), is_control, ' ');
      lines[i].resize(width, ' ');
      lines[i] += terminal_safe(text);
    }
  }
  for (auto& line : lines)
    line.erase(line.find_last_not_of(' ') + 1);
  return lines;
}

void print_table(const json::array& rows, const columns& layout) {
  for (const auto& line : lines_of_table(rows, layout))
    std::cout << line << '\n';
}

std::string to_yaml(const json::value& value) {
  YAML::Emitter out;
  write_yaml(out, value);
  return out.c_str();
}

void say(const std::string& line) {
  std::cout << line << '\n' << std::flush;
}

void print_error(std::string_view text) {
  std::cerr << "Error: " << terminal_safe(text) << '\n';
}

void warn(const std::string& text) {
  if (warnings().shown && warnings().seen.insert(text).second)
    std::cerr << "Warning: " << terminal_safe(text) << '\n';
}

void warn_of_gaps(const json::value& view) {
  for (const auto& gap : items_at(view, {"gaps"}))
    warn("this lacks a part of " + text_at(gap, {"node"}) + ": " + text_at(gap, {"error"}));
}

void skip_warning(const std::string& text) {
  warnings().seen.insert(text);
}

void refuse_if_any(const std::vector<std::string>& problems, const std::string& consequence) {
  constexpr std::size_t max_shown = 100;
  if (problems.empty())
    return;
  auto shown = problems;
  if (shown.size() > max_shown) {
    shown.resize(max_shown);
    shown.push_back("and " + std::to_string(problems.size() - max_shown) + " more");
  }
  refuse(consequence + ":\n  " + join(shown, "\n  "));
}

void show_warnings(bool shown) {
  warnings().shown = shown;
}

} // namespace troupe::cli
