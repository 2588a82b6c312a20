#pragma once

#include "base/json.hpp"
#include "base/recent.hpp"

// Turns the spans of activity.hpp, by the second at which each begins, into the lists of a chart.
namespace troupe::api {

struct time_axis {
  wall_second start = 0;
  std::int64_t points = 0;
  wall_second step = 1;
};

/// `calls`, `errors`, `coldStarts`, `p50Ms` and `p99Ms`.
[[nodiscard]] json::object series_of_node(const json::value& spans, const time_axis& axis);

/// `calls`, `errors` and `meanMs`.
[[nodiscard]] json::object series_of_function(const json::value& spans, const time_axis& axis);

/// The span's field `total` divided by its number of calls, rounded to the microsecond.
[[nodiscard]] double mean_of(const json::value& span, std::string_view total);

/// By their `time`.
[[nodiscard]] json::array newest_first(const json::array& entries, std::size_t limit);

} // namespace troupe::api
