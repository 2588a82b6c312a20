#include "resources/cron.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <array>
#include <span>

namespace troupe {

namespace {

/// February 29 may be eight years away.
constexpr int horizon_years = 8;

constexpr std::array month_names{"jan", "feb", "mar", "apr", "may", "jun",
                                 "jul", "aug", "sep", "oct", "nov", "dec"};
constexpr std::array weekday_names{"sun", "mon", "tue", "wed", "thu", "fri", "sat"};

struct field_reader {
  std::string_view title;
  int min;
  int max;
  std::span<const char* const> names = {};

  [[nodiscard]] cron_pattern::field read(std::string_view text) const {
    cron_pattern::field result;
    for (const auto item : split(text, ','))
      add(item, result);
    return result;
  }

  void add(std::string_view item, cron_pattern::field& result) const {
    const auto parts = split(item, '/');
    const auto ends = split(parts.front(), '-');
    if (parts.size() > 2 || ends.size() > 2)
      refuse(item, "is not *, N or A-B, with an optional /STEP");
    const auto step = parts.size() == 2 ? parse_integer<std::uint16_t>(parts[1]).value_or(0) : 1;
    if (step == 0)
      refuse(item, "needs a step above 0");

    const auto is_star = parts.front() == "*" || parts.front() == "?";
    const auto first = is_star ? min : value_of(ends.front());
    const auto is_open = is_star || (ends.size() == 1 && parts.size() == 2);
    const auto last = is_open ? max : value_of(ends.back());
    if (first > last)
      refuse(item, "runs backwards");
    for (auto value = first; value <= last; value += step)
      result.values.set(static_cast<std::size_t>(value));
    result.is_star |= is_star && step == 1;
  }

  [[nodiscard]] int value_of(std::string_view text) const {
    const auto named = std::ranges::find_if(
        names, [&](std::string_view name) { return equal_ignoring_case(name, text); });
    const auto value = named != names.end() ? min + static_cast<int>(named - names.begin())
                                            : parse_integer<int>(text).value_or(-1);
    if (value < min || value > max)
      refuse(
          text,
          "must be from " + std::to_string(min) + " to " + std::to_string(max) +
              (names.empty() ? "" : std::string{", or "} + names.front() + " to " + names.back()));
    return value;
  }

  [[noreturn]] void refuse(std::string_view text, const std::string& error_text) const {
    throw error{errc::bad_request,
                "the " + std::string{title} + " '" + std::string{text} + "' " + error_text};
  }
};

} // namespace

cron_pattern::cron_pattern(std::string_view text) {
  auto fields = split(text, ' ');
  std::erase(fields, "");
  if (fields.size() == 5)
    fields.insert(fields.begin(), "0");
  if (fields.size() != 6)
    throw error{errc::bad_request, "has " + std::to_string(fields.size()) +
                                       " fields, but needs 5 as in '30 2 * * *', or 6 with the "
                                       "second first, or a descriptor such as '@every 1m'"};
  seconds_ = field_reader{"second", 0, 59}.read(fields[0]);
  minutes_ = field_reader{"minute", 0, 59}.read(fields[1]);
  hours_ = field_reader{"hour", 0, 23}.read(fields[2]);
  days_ = field_reader{"day of month", 1, 31}.read(fields[3]);
  months_ = field_reader{"month", 1, 12, month_names}.read(fields[4]);
  weekdays_ = field_reader{"day of week", 0, 6, weekday_names}.read(fields[5]);
}

std::optional<cctz::civil_second> cron_pattern::first_from(cctz::civil_second start) const {
  for (auto time = start; time.year() <= start.year() + horizon_years;) {
    if (!months_.has(time.month()))
      time = cctz::civil_month{time} + 1;
    else if (!allows(cctz::civil_day{time}))
      time = cctz::civil_day{time} + 1;
    else if (!hours_.has(time.hour()))
      time = cctz::civil_hour{time} + 1;
    else if (!minutes_.has(time.minute()))
      time = cctz::civil_minute{time} + 1;
    else if (!seconds_.has(time.second()))
      ++time;
    else
      return time;
  }
  return std::nullopt;
}

bool cron_pattern::allows(cctz::civil_day date) const {
  const auto by_day = days_.has(date.day());
  const auto days_since_monday = static_cast<int>(cctz::get_weekday(date));
  const auto by_weekday = weekdays_.has((days_since_monday + 1) % 7);
  return days_.is_star || weekdays_.is_star ? by_day && by_weekday : by_day || by_weekday;
}

} // namespace troupe
