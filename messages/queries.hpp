#pragma once

#include "base/recent.hpp"
#include "messages/objects.hpp"
#include "messages/workers.hpp"

#include <caf/variant.hpp>

// What one node asks another for the admin API or a canary. See `link_protocol` before changing
// one.
namespace troupe {

// The replies.

struct acknowledged {};

/// A node's part of one of the admin API's documents, in JSON.
struct node_view {
  std::string json;
};

struct call_counts {
  std::string counter = {}; ///< Identifies the counter, which a restart replaces.
  std::int64_t calls = 0;
  std::int64_t failures = 0;
};

struct workers_recycled {
  std::size_t count = 0;
};

// The queries. Each comment begins with the type of the reply.

/// `call_counts`, of the calls that a route has passed to one of its functions.
struct count_calls {
  object_key trigger;
  std::string function;
};

/// `acknowledged`, once that version has taken effect. Zero stands for the object's removal.
struct await_change {
  std::string plural;
  object_key key;
  store_version version = 0;
};

/// `node_view`.
struct describe_node {};

/// `node_view`. An empty field admits every actor.
struct list_actors {
  std::vector<std::string> kinds;
  std::vector<std::string> names;
  std::string parent;
  std::uint64_t depth = 0;
  std::string ns;
  std::string search;
  std::uint64_t offset = 0;
  std::uint64_t limit = 0;
};

/// `node_view`.
struct activity_query {
  wall_second window = function_history_seconds; ///< Of each function's `recent`.
  wall_second history = 0;                       ///< How many `seconds` of the whole node.
  std::string function_uid = {};                 ///< Empty for all.
};

/// `acknowledged`.
struct restart_actor {
  std::string kind;
  std::string name;
};

/// `node_view`, which is sent before the node begins to close anything.
struct drain_node {};

/// `node_view`.
struct set_log_level {
  std::string level;
};

/// `workers_recycled`.
struct recycle_workers {
  object_key function;
};

/// `node_view`, of what the node has stored.
struct history_query {
  std::string function_uid; ///< Empty for the whole node.
  wall_second since = 0;
  wall_second step = 0;
};

// An alternative is known by its position, so new ones go at the end.
using node_query = caf::variant<count_calls, await_change, describe_node, list_actors,
                                activity_query, restart_actor, drain_node, set_log_level,
                                recycle_workers, read_log, history_query>;
using node_reply =
    caf::variant<failure, acknowledged, node_view, call_counts, workers_recycled, log_lines>;

// NOLINTBEGIN(bugprone-exception-escape): CAF's variant throws on an impossible index.
struct query_sent {
  std::uint64_t id = 0;
  node_query query;
};

struct query_answered {
  std::uint64_t id = 0;
  node_reply reply;
};
// NOLINTEND(bugprone-exception-escape)

TROUPE_INSPECT(object_key, x.ns, x.name)
TROUPE_INSPECT(node_view, x.json)
TROUPE_INSPECT(call_counts, x.counter, x.calls, x.failures)
TROUPE_INSPECT(workers_recycled, x.count)
TROUPE_INSPECT(log_line, x.sequence, x.time, x.worker, x.text, x.request_id, x.level)
TROUPE_INSPECT(log_lines, x.lines, x.reached, x.newest, x.has_more)
TROUPE_INSPECT(count_calls, x.trigger, x.function)
TROUPE_INSPECT(await_change, x.plural, x.key, x.version)
TROUPE_INSPECT(list_actors, x.kinds, x.names, x.parent, x.depth, x.ns, x.search, x.offset, x.limit)
TROUPE_INSPECT(activity_query, x.window, x.history, x.function_uid)
TROUPE_INSPECT(restart_actor, x.kind, x.name)
TROUPE_INSPECT(set_log_level, x.level)
TROUPE_INSPECT(recycle_workers, x.function)
TROUPE_INSPECT(read_log, x.function_uid, x.after, x.before, x.tail, x.worker, x.since, x.pattern,
               x.request_id, x.least_level)
TROUPE_INSPECT(history_query, x.function_uid, x.since, x.step)
TROUPE_INSPECT(query_sent, x.id, x.query)
TROUPE_INSPECT(query_answered, x.id, x.reply)

} // namespace troupe
