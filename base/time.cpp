#include "base/time.hpp"

#include <cctz/time_zone.h>

#include "base/text.hpp"
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <utility>

namespace troupe {

namespace {

constexpr std::array<std::pair<std::string_view, duration>, 7> units{
    {{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"ms", 1ms}, {"s", 1s}, {"m", 1min}, {"h", 1h}}};

constexpr std::string_view number_characters = "0123456789.";

} // namespace

std::optional<duration> parse_duration(std::string_view text) {
  if (text == "0")
    return duration::zero();
  if (text.empty())
    return std::nullopt;
  double nanoseconds = 0;
  while (!text.empty()) {
    const auto number = text.substr(0, text.find_first_not_of(number_characters));
    text.remove_prefix(number.size());
    const auto suffix = text.substr(0, text.find_first_of(number_characters));
    text.remove_prefix(suffix.size());

    double count = 0;
    const auto [end, status] = std::from_chars(number.begin(), number.end(), count);
    const auto* unit = std::find_if(units.begin(), units.end(),
                                    [&](const auto& known) { return known.first == suffix; });
    if (status != std::errc{} || end != number.end() || unit == units.end())
      return std::nullopt;
    nanoseconds += count * static_cast<double>(unit->second.count());
  }
  if (nanoseconds > static_cast<double>(duration{std::chrono::years{100}}.count()))
    return std::nullopt;
  return duration{std::llround(nanoseconds)};
}

std::optional<duration> parse_long_duration(std::string_view text) {
  const auto days = text.ends_with('d')
                        ? parse_integer<std::uint16_t>(text.substr(0, text.size() - 1))
                        : std::nullopt;
  return days ? parse_duration(std::to_string(*days * 24) + 'h') : parse_duration(text);
}

std::string format_duration(duration length) {
  return length % 1s == 0s ? std::to_string(length / 1s) + "s"
                           : std::to_string(length / 1ms) + "ms";
}

wall_time wall_now() {
  return std::chrono::floor<wall_time::duration>(std::chrono::system_clock::now());
}

std::string timestamp_now() {
  return cctz::format("%Y-%m-%dT%H:%M:%SZ", wall_now(), cctz::utc_time_zone());
}

std::string precise_timestamp(wall_time time) {
  return cctz::format("%E4Y-%m-%dT%H:%M:%E3SZ", time, cctz::utc_time_zone());
}

std::optional<wall_time> parse_timestamp(const std::string& text) {
  using namespace std::chrono;
  wall_time time;
  // cctz also takes words for infinity, and an offset can lead out of the years of four digits.
  if (!cctz::parse("%E4Y-%m-%dT%H:%M:%E*S%Ez", text, cctz::utc_time_zone(), &time) ||
      time < sys_days{0y / 1 / 1} || time >= sys_days{10'000y / 1 / 1})
    return std::nullopt;
  return time;
}

std::optional<duration> age_of(const std::string& timestamp) {
  const auto then = parse_timestamp(timestamp);
  if (!then)
    return std::nullopt;
  return std::clamp<wall_time::duration>(wall_now() - *then, 0s, std::chrono::years{100});
}

} // namespace troupe
