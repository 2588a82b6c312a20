#include "cli/command.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <algorithm>

namespace troupe::cli {

std::vector<std::string> flag::spellings() const {
  std::vector<std::string> all;
  for (const auto one : split(names, ','))
    all.push_back((one.size() == 1 ? "-" : "--") + std::string{one});
  return all;
}

std::string flag::full_help() const {
  auto text = help;
  if (required)
    text += " (required)";
  if (value == takes::texts)
    text += " (repeatable)";
  if (!fallback.empty() && value != takes::nothing)
    text += " [" + fallback + ']';
  return text;
}

flags operator+(flags first, const flags& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

flags without_defaults(flags all) {
  for (auto& one : all)
    one.fallback.clear();
  return all;
}

flags unsupported(const std::string& reason, takes value,
                  std::initializer_list<const char*> names) {
  flags result;
  for (const auto* name : names)
    result.push_back({.names = name, .value = value, .unsupported = reason});
  return result;
}

command unsupported_command(const std::string& names, const std::string& reason) {
  return {names, "", {}, [=](const arguments&) {
            refuse("'" + names.substr(0, names.find(',')) + "' is not supported: " + reason);
          }};
}

bool is_one_of(std::string_view names, std::string_view name) {
  return std::ranges::count(split(names, ','), name) > 0;
}

void refuse(const std::string& message) {
  throw error{errc::bad_request, message};
}

std::string arguments::text(const std::string& name) const {
  const auto all = texts(name);
  return all.empty() ? "" : all.back();
}

std::vector<std::string> arguments::texts(const std::string& name) const {
  if (const auto found = given_.find(name); found != given_.end())
    return found->second;
  for (const auto& one : known_)
    if (one.name() == name && !one.fallback.empty())
      return {one.fallback};
  return {};
}

std::int64_t arguments::number(const std::string& name, std::int64_t min) const {
  const auto value = parse_integer<std::int64_t>(text(name));
  if (value && *value >= min)
    return *value;
  // The help names the unit.
  const auto known = std::ranges::find(known_, name, &flag::name);
  const auto help = known == known_.end() || known->help.empty() ? "" : " (" + known->help + ')';
  refuse("--" + name + " must be a whole number of at least " + std::to_string(min) + ", not '" +
         text(name) + "'" + help);
}

duration arguments::length_of_time(const std::string& name) const {
  const auto value = parse_long_duration(text(name));
  if (!value)
    refuse("--" + name + " must be a duration such as 500ms, 1m30s or 7d, not '" + text(name) +
           "'");
  return *value;
}

std::string arguments::choice(const std::string& name,
                              const std::vector<std::string>& choices) const {
  if (std::ranges::count(choices, text(name)) == 0)
    refuse("--" + name + " must be one of " + join(choices, ", ") + ", not '" + text(name) + "'");
  return text(name);
}

bool arguments::is_on(const std::string& name) const {
  const auto value = text(name);
  if (!value.empty() && value != "true" && value != "1" && value != "false" && value != "0")
    refuse("--" + name + " must be true or false, not '" + value + "'");
  return value == "true" || value == "1";
}

std::vector<std::pair<std::string, std::string>> arguments::pairs(const std::string& name,
                                                                  char separator) const {
  std::vector<std::pair<std::string, std::string>> result;
  for (const auto& pair : texts(name)) {
    const auto at = pair.find(separator);
    if (at == 0 || at == std::string::npos)
      refuse(("--" + name + " takes KEY" + separator + "VALUE, not '").append(pair) + "'");
    result.emplace_back(pair.substr(0, at), pair.substr(at + 1));
  }
  return result;
}

void arguments::store_flags(json::object& object) const {
  for (const auto& one : known_) {
    const auto name = one.name();
    if (one.field.empty() || texts(name).empty())
      continue;
    auto path = split(one.field, '.');
    const auto key = path.back();
    path.pop_back();
    auto* parent = &object;
    for (const auto step : path)
      parent = &object_at(*parent, {step});
    if (one.value == takes::nothing)
      (*parent)[key] = is_on(name);
    else if (one.value == takes::number)
      (*parent)[key] = number(name);
    else
      (*parent)[key] = text(name);
  }
}

} // namespace troupe::cli
