#pragma once

#include "messages/calls.hpp"
#include "messages/protocols/pool_manager.hpp"
#include "messages/queries.hpp"

namespace troupe {
struct pool_manager_changed {};
struct router_started;
struct pool_manager_started;
struct members_seen;
struct eligibility;
struct follow_eligibility;
struct term_changed;
struct list_nodes {};
struct node_list;
struct ask_node;
struct leave;
struct place_call;
} // namespace troupe

TROUPE_LOCAL_MESSAGE(pool_manager_changed)
TROUPE_LOCAL_MESSAGE(router_started)
TROUPE_LOCAL_MESSAGE(pool_manager_started)
TROUPE_LOCAL_MESSAGE(members_seen)
TROUPE_LOCAL_MESSAGE(eligibility)
TROUPE_LOCAL_MESSAGE(follow_eligibility)
TROUPE_LOCAL_MESSAGE(term_changed)
TROUPE_LOCAL_MESSAGE(list_nodes)
TROUPE_LOCAL_MESSAGE(node_list)
TROUPE_LOCAL_MESSAGE(ask_node)
TROUPE_LOCAL_MESSAGE(leave)
TROUPE_LOCAL_MESSAGE(place_call)

namespace troupe {

using linked_router = lease_holder::extend<
    // The pool manager changed, or messages to it may have been lost. The router joins again.
    caf::reacts_to<pool_manager_changed>>;

struct router_started {
  linked_router handle;
};

/// The pool manager has adopted its workers. It holds the role until it ends.
struct pool_manager_started {
  linked_pool_manager handle;
  term term_number = 0;
};

/// The complete list of nodes.
struct members_seen {
  std::vector<member> members;
};

/// Whether this node would be of use as the pool manager.
struct eligibility {
  bool is_eligible = false;
};

struct follow_eligibility {
  caf::typed_actor<caf::reacts_to<eligibility>> listener;
};

/// This node has won an elected role, or with a term of zero lost it.
struct term_changed {
  role which = role::pool;
  term term_number = 0;
};

using term_listener = caf::typed_actor<caf::reacts_to<term_changed>>;

struct known_node {
  node_identity identity; ///< Only its name and roles, until it has said hello.
  std::string address;
  held_roles holds;
  bool is_ready = false;
  bool is_linked = false;
  std::string trouble; ///< Why there is no link.
};

struct node_list {
  std::string own_name;
  std::vector<known_node> nodes; ///< By name, this one too.
  std::string pool_node;         ///< Empty while we know of none that is active.
  std::uint64_t messages_sent = 0;
};

struct ask_node { // NOLINT(bugprone-exception-escape): CAF's variant throws on an impossible index.
  std::string name;
  node_query query;
};

struct leave {
  bool is_drained = false;
};

struct place_call {
  function_call call;
  call_service::listener then;
};

/// Carries messages between routers and the pool manager, on this node or another. Routers talk to
/// it as to the pool manager, and the pool manager as to every router. Without a link, it drops a
/// message.
using peers_actor =
    supervised_actor::extend_with<lease_source, lease_holder, term_listener>::extend<
        caf::reacts_to<router_started>, caf::reacts_to<pool_manager_started>,
        caf::reacts_to<members_seen>, caf::reacts_to<follow_eligibility>,
        caf::replies_to<list_nodes>::with<node_list>,
        // The reply is `not_found` for an unknown node, and `unavailable` if there is no link or it
        // breaks.
        caf::replies_to<ask_node>::with<query_answered>,
        // Has a router node make the call, or this node if it has no link to a router.
        caf::reacts_to<place_call>, caf::reacts_to<call_withdrawn>,
        // Says goodbye on every link, and answers once each peer has confirmed or is down.
        caf::replies_to<leave>::with<done>>;

} // namespace troupe
