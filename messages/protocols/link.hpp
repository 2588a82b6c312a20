#pragma once

#include "messages/calls.hpp"
#include "messages/nodes.hpp"
#include "messages/protocols/common.hpp"
#include "messages/queries.hpp"

#include <caf/variant.hpp>

#include <functional>
#include <optional>

// All that crosses nodes.
namespace troupe {

/// A message is known by its position, so new ones go at the end.
using link_message =
    caf::variant<held_roles, goodbye, goodbye_heard, http_query, http_reply, router_joined,
                 router_reported, holdings, lookup, lease_returned, lease_kept, slots_offered,
                 holdings_noted, lookup_answered, lookup_failed, lease_recalled, lease_resized,
                 slots_wanted, function_call, call_result, call_withdrawn,
                 // Since protocol 3.
                 query_sent, query_answered, routed_call>;

/// Names its link, because a connection that we gave up may still deliver buffered messages.
struct envelope { // NOLINT(bugprone-exception-escape): CAF's variant throws on an impossible index.
  std::uint64_t link = 0;
  link_message content;
};

TROUPE_INSPECT(envelope, x.link, x.content)

/// How a node sees another. Answers go to the message's sender.
using peer_actor = caf::typed_actor<caf::reacts_to<hello>, caf::reacts_to<envelope>>;

/// What the peers actor needs from outside the actor system. Each returns at once, and calls back
/// exactly once, on any thread.
struct link_services {
  using dial_result = std::function<void(peer_actor, std::optional<failure>)>;
  using query_result = std::function<void(node_reply)>;

  std::function<void(const endpoint&, dial_result)> dial;
  std::function<void(const node_query&, query_result)> answer;
  call_service own_router = {};
};

} // namespace troupe
