#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace troupe {

using namespace std::chrono_literals;

using steady_clock = std::chrono::steady_clock;
using time_point = steady_clock::time_point;
using duration = std::chrono::nanoseconds;
using wall_time = std::chrono::sys_time<std::chrono::milliseconds>;

inline constexpr time_point never = time_point::max();

/// Reads Go's syntax, such as `50ms` or `1m30s`. Refuses negatives and anything over a century.
[[nodiscard]] std::optional<duration> parse_duration(std::string_view text);

/// As `parse_duration`, and also whole days, as in `30d`.
[[nodiscard]] std::optional<duration> parse_long_duration(std::string_view text);

/// Writes whole seconds as `90s`, and anything else in milliseconds.
[[nodiscard]] std::string format_duration(duration length);

/// To the microsecond.
[[nodiscard]] inline double in_milliseconds(duration length) {
  return static_cast<double>(length / 1us) / 1000;
}

[[nodiscard]] wall_time wall_now();

/// The wall clock in RFC 3339, as UTC in whole seconds.
[[nodiscard]] std::string timestamp_now();

/// RFC 3339, as UTC with milliseconds.
[[nodiscard]] std::string precise_timestamp(wall_time time);

/// Reads RFC 3339.
[[nodiscard]] std::optional<wall_time> parse_timestamp(const std::string& text);

/// How long ago an RFC 3339 timestamp was, by the wall clock.
[[nodiscard]] std::optional<duration> age_of(const std::string& timestamp);

} // namespace troupe
