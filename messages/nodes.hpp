#pragma once

#include "messages/leases.hpp"

#include <array>
#include <set>

// What nodes know of each other, and what they say beside the talk about leases.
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

/// One unbroken holding of a single role. A later one has a higher number, and zero is none.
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

inline constexpr protocol_range link_protocol{1, 2};
/// The first in which a router takes the calls of another node's triggers.
inline constexpr std::uint32_t protocol_with_calls = 2;

struct node_identity {
  std::string name;
  std::string life; ///< New with each process, so that a restart can be told from a lost link.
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

/// The single roles that the sender holds. Sent on each new link, and after each change.
struct standing {
  term pool = 0;
  std::uint64_t pool_starts = 0; ///< A restarted pool manager keeps its term, but not its memory.
  term triggers = 0;

  bool operator==(const standing&) const = default;
};

/// The sender is about to end.
struct goodbye {
  bool is_drained = false; ///< It cut off no call, so the slots that it held are empty.
};

struct goodbye_heard {};

/// For the receiver's admin API, which answers with an `admin_response` of the same id.
struct admin_request {
  std::uint64_t id = 0;
  std::string method;
  std::string target;
};

struct admin_response {
  std::uint64_t id = 0;
  std::int32_t status = 0;
  std::string body;
};

// What the pool manager is told of routers.

/// These may hold leases from an earlier pool manager.
struct routers_expected {
  std::set<std::string> names;
  bool have_any_vanished = false; ///< So may others, which will not report.
};

/// Its link is down. It may well go on serving.
struct router_lost {
  std::string name;
};

enum class router_fate : std::uint8_t {
  drained,  ///< It ended with no call open.
  died,     ///< It ended, and its calls may still run.
  vanished, ///< It is silent and not ready, or restarted. Leases in its name may yet be used.
};

/// It will return nothing. A repeat is harmless.
struct router_gone {
  std::string name;
  router_fate fate = router_fate::died;
};

TROUPE_INSPECT(role_set, x.bits)
TROUPE_INSPECT(protocol_range, x.oldest, x.newest)
TROUPE_INSPECT(node_identity, x.name, x.life, x.release, x.roles, x.speaks)
TROUPE_INSPECT(hello, x.from, x.to, x.link, x.is_answer)
TROUPE_INSPECT(standing, x.pool, x.pool_starts, x.triggers)
TROUPE_INSPECT(goodbye, x.is_drained)
TROUPE_INSPECT(admin_request, x.id, x.method, x.target)
TROUPE_INSPECT(admin_response, x.id, x.status, x.body)

} // namespace troupe
