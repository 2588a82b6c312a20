#pragma once

#include "api/context.hpp"
#include "messages/recent.hpp"

// What has been going on, summed over the nodes. Each router knows its own calls, and the pool node
// knows the workers. A node gives its part as JSON in which whatever is zero may be missing:
//
//   totals      calls, errors, coldStarts
//   seconds     by wall second: errors, coldStarts, and `calls` by latency class
//   functions   by uid: calls, errors, open, waiting, lookups, coalesced, workers, coldStarts,
//               trouble, hindrance, and `recent`, a span of calls, errors, totalMs, longestMs and
//               waitedMs; if only one is asked for, also `seconds` of such spans, and its lists
//   gaps, and a count of `nodes` and of `poolManagers`
//
// The parts merge without regard to their meaning, so releases that know other fields can mix.
namespace troupe::api {

struct activity_query {
  wall_second window = function_history_seconds; ///< Of each function's `recent`.
  wall_second history = 0;                       ///< How many `seconds` of the whole node.
  std::string function_uid = {};                 ///< Empty for all.
};

[[nodiscard]] json::object gather_activity(const context& api, const activity_query& query);

/// Numbers add up, except that `longestMs` takes the greater. Lists are joined.
void merge_activity(json::object& sum, json::object part);

} // namespace troupe::api
