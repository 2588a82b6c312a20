#include "resources/brokers/brokers.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <array>

namespace troupe {

namespace {

using word = std::string_view;

constexpr std::array all_brokers{&brokers::kafka, &brokers::jetstream, &brokers::built_in};

constexpr std::array<std::pair<word, word>, 4> aliases{{{"cacert", "ca"},
                                                        {"usercert", "cert"},
                                                        {"userkey", "key"},
                                                        {"brokerlist", "bootstrapservers"}}};

} // namespace

bool broker_kind::has_setting(std::string_view canonical) const {
  if (is_any_of(canonical, {"concurrent", "dropfailed"}))
    return true;
  if (server_setting.empty())
    return false;
  return is_any_of(canonical, {server_setting, "tls", "ca", "cert", "key", "unsafessl", "username",
                               "password"}) ||
         std::ranges::count(own_settings, canonical) > 0;
}

const broker_kind* find_broker(std::string_view name) {
  const auto* found = std::ranges::find(all_brokers, name, &broker_kind::name);
  return found == all_brokers.end() ? nullptr : *found;
}

std::string supported_brokers() {
  std::vector<std::string> names;
  names.reserve(all_brokers.size());
  for (const auto* one : all_brokers)
    names.emplace_back(one->name);
  return join(names, " or ");
}

std::string canonical_setting(std::string_view key) {
  std::string name;
  for (const char c : key)
    if (c != '_' && c != '-')
      name += to_lower(c);
  for (const auto& [alias, meaning] : aliases)
    if (name == alias)
      return std::string{meaning};
  return name;
}

std::string setting_value(std::string_view text) {
  std::string value{trim(decode_text(std::string{text}))};
  std::erase(value, '\r');
  return value;
}

std::string broker_kind::error_in_setting(std::string_view canonical,
                                          std::string_view value) const {
  if (value.empty())
    return {};
  if (value.find('\0') != word::npos)
    return "must not hold a NUL; was it saved as UTF-16?";
  if (const auto count = parse_integer<std::size_t>(value).value_or(0);
      canonical == "concurrent" && (count == 0 || count > max_concurrent_messages))
    return "must be a number from 1 to " + std::to_string(max_concurrent_messages);
  if (is_any_of(canonical, {"tls", "unsafessl", "dropfailed"}) && !is_enabled(value) &&
      !is_any_of(value, {"disable", "disabled", "false"}))
    return canonical == "tls" ? "must be enable or disable" : "must be true or false";
  return std::string{error_in_own_setting(canonical, value)};
}

std::string add_settings(const broker_kind& broker, const string_map& files, string_map& settings) {
  for (const auto& [key, content] : files) {
    const auto name = canonical_setting(key);
    auto value = setting_value(content);
    if (!broker.has_setting(name) || value.empty())
      continue;
    if (auto error_text = broker.error_in_setting(name, value); !error_text.empty())
      return error_text.insert(0, key + ' ');
    settings[name] = std::move(value);
  }
  return {};
}

bool is_enabled(std::string_view value) {
  return is_any_of(value, {"enable", "enabled", "true"});
}

} // namespace troupe
