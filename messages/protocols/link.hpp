#pragma once

#include "messages/nodes.hpp"
#include "messages/protocols/common.hpp"
#include "messages/triggers/calls.hpp"

#include <caf/variant.hpp>

#include <functional>
#include <optional>

// All that crosses nodes.
namespace troupe {

/// A message is known by its position, so new ones go at the end.
using link_message = caf::variant<standing, goodbye, goodbye_heard, admin_request, admin_response,
                                  router_joined, router_reported, holdings, lookup, lease_returned,
                                  lease_kept, slots_offered, holdings_noted, lookup_answered,
                                  lookup_failed, lease_recalled, lease_resized, slots_wanted,
                                  // Since protocol 2.
                                  function_call, call_result, call_withdrawn>;

/// Names its link, because a connection that we gave up may still deliver what it had buffered.
struct parcel { // NOLINT(bugprone-exception-escape): CAF's variant throws on an impossible index.
  std::uint64_t link = 0;
  link_message content;
};

TROUPE_INSPECT(parcel, x.link, x.content)

/// How a node sees another. It answers to the sender.
using peer_actor = caf::typed_actor<caf::reacts_to<hello>, caf::reacts_to<parcel>>;

/// What the peers actor needs from outside the actor system. Each returns at once, and calls back
/// exactly once, on any thread.
struct link_services {
  using dial_result = std::function<void(peer_actor, std::optional<failure>)>;
  using admin_result = std::function<void(admin_response)>;

  std::function<void(const endpoint&, dial_result)> dial;
  std::function<void(const admin_request&, admin_result)> serve_admin;
  call_service own_router = {};
};

} // namespace troupe
