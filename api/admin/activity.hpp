#pragma once

#include "api/context.hpp"
#include "base/recent.hpp"

// What has been going on, summed over the nodes. Each router knows its own calls, and the pool node
// knows the workers. A node gives its part as JSON in which whatever is zero may be missing:
//
//   totals      calls, errors, coldStarts
//   seconds     by wall second: errors, coldStarts, and `calls` by latency class
//   functions   by uid: calls, errors, open, waiting, stalled, lookups, coalesced, workers,
//               coldStarts, trouble, hindrance, and `recent`, a span of calls, errors, totalMs,
//               longestMs and waitedMs; if only one is asked for, also `seconds` of such spans, and
//               its lists
//   problems    with `seconds` only: see problems.hpp
//   gaps, and a count of `nodes` and of `poolManagers`
//
// The parts merge without regard to their meaning, so releases that know other fields can mix.
namespace troupe::api {

[[nodiscard]] json::object gather_activity(const context& api, const activity_query& query);

/// This node's `seconds` from `since` on, and for each of its `functions` their `seconds` and
/// `failures`. Earlier ones may be among them.
[[nodiscard]] json::object recent_seconds_of_node(const context& api, wall_second since);

/// Numbers add up, except that `longestMs` takes the greater. Lists are joined.
void merge_activity(json::object& sum, json::object part);

/// Makes one entry of those that share a cause, and puts the most frequent first.
[[nodiscard]] json::array sum_causes(const json::array& of_all_nodes);

} // namespace troupe::api
