#include "resources/schedule.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

namespace troupe {

namespace {

using civil_lookup = cctz::time_zone::civil_lookup;

constexpr std::size_t max_schedule_bytes = 1024;

constexpr std::array<std::pair<std::string_view, std::string_view>, 7> descriptors{{
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
}};

[[noreturn]] void refuse(const std::string& error_text) {
  throw error{errc::bad_request, error_text};
}

/// Checks the name first, since cctz would open any path as a zone file.
bool load_zone(const std::string& name, cctz::time_zone& zone) {
  const auto is_allowed = [](char c) {
    return is_alphanumeric(c) || c == '/' || c == '_' || c == '-' || c == '+';
  };
  return !name.empty() && name.front() != '/' && std::ranges::all_of(name, is_allowed) &&
         cctz::load_time_zone(name, &zone);
}

std::string find_local_zone() {
  constexpr std::string_view folder = "zoneinfo/";
  const auto* variable = std::getenv("TZ");
  std::string name = variable != nullptr ? variable : "/etc/localtime";
  name.erase(0, name.find_first_not_of(':'));
  if (std::error_code is_no_link; name.starts_with('/') && name.find(folder) == std::string::npos)
    name = std::filesystem::read_symlink(name, is_no_link);
  if (const auto offset = name.rfind(folder); offset != std::string::npos)
    name.erase(0, offset + folder.size());
  cctz::time_zone zone;
  return name != "Etc/UTC" && load_zone(name, zone) ? name : "UTC";
}

std::string_view take_word(std::string_view& text) {
  const auto word = text.substr(0, text.find(' '));
  text = trim(text.substr(word.size()));
  return word;
}

std::string_view expand(std::string_view descriptor) {
  for (const auto& [name, fields] : descriptors)
    if (name == descriptor)
      return fields;
  refuse("'" + std::string{descriptor} +
         "' is not @yearly, @monthly, @weekly, @daily, @hourly or '@every DURATION'");
}

} // namespace

const std::string& local_zone() {
  static const auto name = find_local_zone();
  return name;
}

schedule::schedule(std::string_view text, const std::string& default_zone)
    : zone_name_{default_zone} {
  if (text.size() > max_schedule_bytes)
    refuse("must be at most " + std::to_string(max_schedule_bytes) + " bytes");
  std::string spaced{text};
  std::ranges::replace_if(spaced, is_control, ' ');
  text = trim(spaced);
  if (text.starts_with("CRON_TZ=") || text.starts_with("TZ=")) {
    const auto setting = take_word(text);
    if (const auto name = setting.substr(setting.find('=') + 1); name != "Local")
      zone_name_ = name;
  }
  if (!load_zone(zone_name_, zone_))
    refuse("'" + zone_name_ + "' is not a known time zone, such as Europe/Paris or UTC");

  if (auto rest = text; take_word(rest) == "@every") {
    const auto length = parse_duration(rest);
    if (!length)
      refuse("@every needs a duration such as 90s or 1h30m, not '" + std::string{rest} + "'");
    interval_ = std::max(interval_, std::chrono::floor<std::chrono::seconds>(*length));
    return;
  }
  pattern_.emplace(text.starts_with('@') ? expand(text) : text);
  if (!pattern_->first_from({}))
    refuse("would never fire: those months have no such day");
}

wall_time schedule::next_after(wall_time last) const {
  if (!pattern_)
    return last + interval_;
  const auto shown = cctz::convert(last, zone_);
  const auto next = first_tick(shown + 1, last);
  // In the first pass of a repeated hour, earlier times of day are still to come.
  const auto here = zone_.lookup(shown);
  if (here.kind == civil_lookup::REPEATED && last < here.trans && next >= here.trans)
    return first_tick(cctz::convert(here.trans, zone_), here.trans - 1s);
  return next;
}

wall_time schedule::first_tick(cctz::civil_second from, wall_time after) const {
  const auto follows_elapsed_time = pattern_->has_every_hour();
  for (;; ++from) {
    from = pattern_->first_from(from).value();
    const auto found = zone_.lookup(from);
    if (found.kind == civil_lookup::SKIPPED) {
      if (!follows_elapsed_time)
        return found.trans;
    } else if (found.pre > after) {
      return found.pre;
    } else if (follows_elapsed_time && found.post > after) {
      return found.post;
    }
  }
}

wall_time schedule::just_before(wall_time tick) const {
  return tick - interval_;
}

wall_time schedule::skip_to(wall_time limit, wall_time last) const {
  return limit <= last ? last : limit - (limit - last) % interval_;
}

std::string schedule::format(wall_time time) const {
  return cctz::format("%Y-%m-%dT%H:%M:%S%Ez", time, zone_);
}

} // namespace troupe
