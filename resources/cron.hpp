#pragma once

#include <cctz/civil_time.h>

#include <bitset>
#include <optional>
#include <string_view>

namespace troupe {

/// The times of day and dates that five or six cron fields allow. It knows nothing of zones.
class cron_pattern {
public:
  /// Throws `errc::bad_request`, naming the field.
  explicit cron_pattern(std::string_view text);

  /// Nothing if the fields allow no date, such as February 30.
  [[nodiscard]] std::optional<cctz::civil_second> first_from(cctz::civil_second start) const;

  [[nodiscard]] bool has_every_hour() const { return hours_.values.count() == 24; }

  struct field {
    std::bitset<64> values;
    bool is_star = false;

    [[nodiscard]] bool has(int value) const { return values[static_cast<std::size_t>(value)]; }
  };

private:
  [[nodiscard]] bool allows(cctz::civil_day date) const;

  field seconds_, minutes_, hours_, days_, months_, weekdays_;
};

} // namespace troupe
