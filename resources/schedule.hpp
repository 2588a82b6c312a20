#pragma once

#include "base/time.hpp"
#include "resources/cron.hpp"

#include <cctz/time_zone.h>

namespace troupe {

/// The name of this machine's time zone, such as `Europe/Paris`.
[[nodiscard]] const std::string& local_zone();

/// When a timer fires. docs/triggers.md has the grammar, and the rules for changes of the clock.
class schedule {
public:
  /// Throws `errc::bad_request`, with the reason.
  schedule(std::string_view text, const std::string& default_zone);

  /// `@every` counts from `last`, which must therefore be a tick or the timer's start.
  [[nodiscard]] wall_time next_after(wall_time last) const;

  /// A time for which `next_after` returns `tick`.
  [[nodiscard]] wall_time just_before(wall_time tick) const;

  /// Skips ahead from `last` to at most `limit`, by whole intervals.
  [[nodiscard]] wall_time skip_to(wall_time limit, wall_time last) const;

  [[nodiscard]] const std::string& zone_name() const { return zone_name_; }

  /// RFC 3339, in the schedule's zone.
  [[nodiscard]] std::string format(wall_time time) const;

private:
  [[nodiscard]] wall_time first_tick(cctz::civil_second from, wall_time after) const;

  std::string zone_name_;
  cctz::time_zone zone_;
  std::optional<cron_pattern> pattern_; ///< None for `@every`.
  std::chrono::seconds interval_ = 1s;
};

} // namespace troupe
