#pragma once

#include "messages/leases.hpp"

#include <array>
#include <set>

// What nodes know of each other, and their messages other than those about leases.
namespace troupe {

enum class role : std::uint8_t { router, pool, triggers, api };

inline constexpr std::array all_roles{role::router, role::pool, role::triggers, role::api};

[[nodiscard]] constexpr std::string_view name_of(role which) {
  constexpr std::array names{"router", "pool", "triggers", "api"};
  return names.at(static_cast<std::size_t>(which));
}

struct role_set {
  std::uint8_t bits = 0;

  [[nodiscard]] static constexpr role_set all() { return {(1U << all_roles.size()) - 1}; }

  constexpr void add(role which) { bits |= 1U << static_cast<unsigned>(which); }
  [[nodiscard]] constexpr bool has(role which) const {
    return (bits & (1U << static_cast<unsigned>(which))) != 0;
  }

  /// Whether such a node has a router actor, and so may hold leases.
  [[nodiscard]] constexpr bool calls_functions() const {
    return has(role::router) || has(role::triggers) || has(role::api);
  }

  bool operator==(const role_set&) const = default;
};

/// One unbroken period of holding an elected role. A later term is higher, and zero is none.
using term = std::uint64_t;

/// A node as Kubernetes lists it.
struct member {
  std::string name;
  endpoint link; ///< Without an address until its pod has one.
  role_set roles;
  bool is_running = false;
  bool is_ready = false;
  time_point unready_since = never;
};

/// The versions of the messages between nodes that a release can speak. Any change to a message's
/// form or meaning needs a new one, and a release must still speak its predecessor's: to each peer,
/// the newest that is in both ranges.
struct protocol_range {
  std::uint32_t oldest = 0;
  std::uint32_t newest = 0;

  [[nodiscard]] bool overlaps(const protocol_range& other) const {
    return oldest <= other.newest && other.oldest <= newest;
  }
};

inline constexpr protocol_range link_protocol{2, 3};

/// The first protocol version in which nodes send each other a `node_query`.
inline constexpr std::uint32_t protocol_with_queries = 3;
/// Likewise for a `routed_call`.
inline constexpr std::uint32_t protocol_with_stored_calls = 3;

struct node_identity {
  std::string name;
  std::string
      incarnation; ///< New with each process, so that a restart can be told from a lost link.
  std::string release;
  role_set roles;
  protocol_range speaks = link_protocol;
};

/// Opens a link, in place of any earlier one, and is sent back in answer. Every release must be
/// able to read it, so it can never change.
struct hello {
  node_identity from;
  std::string to;
  std::uint64_t link = 0;
  bool is_answer = false;
};

/// The elected roles that the sender holds. Sent on each new link, and after each change.
struct held_roles {
  term pool = 0;
  std::uint64_t pool_starts = 0; ///< A restarted pool manager keeps its term, but not its memory.
  term triggers = 0;

  bool operator==(const held_roles&) const = default;
};

/// The sender is about to end.
struct goodbye {
  bool is_drained = false; ///< It cut off no call, so the slots that it held are empty.
};

struct goodbye_heard {};

// How a node of protocol 2 asks for a view. This release always refuses the query.

struct http_query {
  std::uint64_t id = 0;
  std::string method;
  std::string target;
};

struct http_reply {
  std::uint64_t id = 0;
  std::int32_t status = 0;
  std::string body;
};

// What the pool manager is told of routers.

/// The routers that may hold leases from an earlier pool manager.
struct routers_expected {
  std::set<std::string> names;
  bool have_any_vanished = false; ///< Vanished routers may hold leases, but will not report.
};

/// The link to the router is down. The router may well go on serving.
struct router_lost {
  std::string name;
};

enum class router_exit : std::uint8_t {
  drained,  ///< It ended with no call open.
  died,     ///< It ended, and its calls may still run.
  vanished, ///< It is silent and not ready, or restarted. Leases in its name may yet be used.
};

/// The router will return no lease. A repeat is harmless.
struct router_gone {
  std::string name;
  router_exit disposition = router_exit::died;
  /// A new process of that name has a link, and is about to report what it holds.
  bool has_successor = false;
};

TROUPE_INSPECT(role_set, x.bits)
TROUPE_INSPECT(protocol_range, x.oldest, x.newest)
TROUPE_INSPECT(node_identity, x.name, x.incarnation, x.release, x.roles, x.speaks)
TROUPE_INSPECT(hello, x.from, x.to, x.link, x.is_answer)
TROUPE_INSPECT(held_roles, x.pool, x.pool_starts, x.triggers)
TROUPE_INSPECT(goodbye, x.is_drained)
TROUPE_INSPECT(http_query, x.id, x.method, x.target)
TROUPE_INSPECT(http_reply, x.id, x.status, x.body)

} // namespace troupe
