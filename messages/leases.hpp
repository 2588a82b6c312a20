#pragma once

#include "base/endpoint.hpp"
#include "base/failure.hpp"
#include "base/time.hpp"
#include "messages/inspect.hpp"

#include <cstdint>
#include <limits>
#include <string>
#include <vector>

// The conversation between routers and the pool manager. It crosses nodes, so these are plain
// values that serialize, and they carry no code and no secret. See `link_protocol` before changing
// one.
//
// None is a CAF request: a reply that came after its timeout would be discarded, and the lease in
// it lost. Slots are counted in differences, so that a grant and a return may cross. Whenever a
// message may have been lost, the router joins again and reports all that it holds.
namespace troupe {

using lease_id = std::uint64_t;

/// A worker's identity. Never reused, unlike its address.
using worker_id = std::string;

/// The right of one router to have up to `slots` calls inside one worker. It never expires.
struct lease {
  lease_id id = 0;
  worker_id worker;
  std::string revision;
  endpoint where;
  std::uint32_t slots = 0;
};

/// One function's actor on one router.
struct holder {
  std::string router;
  std::string function_uid;
};

// From a router.

/// Opens a conversation, and `holdings` follow. The pool manager ignores a router until it joins.
struct router_joined {
  std::string name;
};

/// The router has reported all its leases since it joined.
struct router_reported {
  std::string name;
};

// From a function actor.

/// All the sender's leases. It takes and returns no slot until `holdings_noted` names this round.
struct holdings {
  holder from;
  std::uint64_t round = 0;
  std::vector<lease> leases = {};
  std::vector<worker_id> broken = {}; ///< Recently broken, in case the news was lost.
};

/// Asks for the slots of `workers` more workers. It stays open until `lookup_answered` or
/// `lookup_failed`; repeating `attempt` restates the demand, and a demand of zero closes it with no
/// answer.
struct lookup {
  holder from;
  std::string revision;
  std::uint64_t attempt = 0;
  std::uint32_t workers = 0;
};

enum class worker_health : std::uint8_t {
  healthy,
  spent,  ///< It served its one call.
  broken, ///< It is unreachable, or may still be running a call that we gave up on.
};

inline constexpr auto all_slots = std::numeric_limits<std::uint32_t>::max();

/// These slots hold no call, and will get none. A broken worker is named at once, with no slots.
struct lease_returned {
  holder from;
  lease_id id = 0;
  std::uint32_t slots = all_slots;
  worker_health health = worker_health::healthy;
};

/// Ends the answer to `slots_wanted`, after the slots that could be returned at once.
struct slots_offered {
  holder from;
};

/// Declines a conditional recall.
struct lease_kept {
  holder from;
  lease_id id = 0;
  duration idle_for{};
};

// From the pool manager.

struct holdings_noted {
  holder to;
  std::uint64_t round = 0;
};

/// With an attempt of zero, the leases come unasked.
struct lookup_answered {
  holder to;
  std::uint64_t attempt = 0;
  std::vector<lease> leases;      ///< A lease that the holder already has gains these slots.
  duration start_took{};          ///< From asking the pool to having loaded the code.
  duration load_took{};           ///< The part of `start_took` that a warm pool does not save.
  std::uint32_t failed_loads = 0; ///< Since the last answer.
  std::uint32_t cold_starts = 0;  ///< How many of these workers were never leased before.
};

struct lookup_failed {
  holder to;
  std::uint64_t attempt = 0;
  failure why;
  duration retry_after{};
  std::uint32_t failed_loads = 0; ///< Since the last answer.
};

/// Asks for a lease back once its calls have ended. With a positive `if_idle_for`, the holder
/// answers `lease_kept` instead if it used the lease more recently than that.
struct lease_recalled {
  holder to;
  lease_id id = 0;
  duration if_idle_for{};
};

/// `requestsPerPod` changed. Slots that are taken away are returned as their calls end.
struct lease_resized {
  holder to;
  lease_id id = 0;
  std::int64_t change = 0;
};

/// Another router waits. Without `if_idle_for`, the holder returns the next `slots` that are free.
/// With it, the holder returns only unused slots, and a worker's last only if idle that long.
struct slots_wanted {
  holder to;
  std::string revision;
  std::uint32_t slots = 0;
  duration if_idle_for{};
};

TROUPE_INSPECT(endpoint, x.address, x.port)
TROUPE_INSPECT(failure, x.code, x.message)
TROUPE_INSPECT(lease, x.id, x.worker, x.revision, x.where, x.slots)
TROUPE_INSPECT(holder, x.router, x.function_uid)
TROUPE_INSPECT(router_joined, x.name)
TROUPE_INSPECT(router_reported, x.name)
TROUPE_INSPECT(holdings, x.from, x.round, x.leases, x.broken)
TROUPE_INSPECT(lookup, x.from, x.revision, x.attempt, x.workers)
TROUPE_INSPECT(lease_returned, x.from, x.id, x.slots, x.health)
TROUPE_INSPECT(slots_offered, x.from)
TROUPE_INSPECT(lease_kept, x.from, x.id, x.idle_for)
TROUPE_INSPECT(holdings_noted, x.to, x.round)
TROUPE_INSPECT(lookup_answered, x.to, x.attempt, x.leases, x.start_took, x.load_took,
               x.failed_loads, x.cold_starts)
TROUPE_INSPECT(lookup_failed, x.to, x.attempt, x.why, x.retry_after, x.failed_loads)
TROUPE_INSPECT(lease_recalled, x.to, x.id, x.if_idle_for)
TROUPE_INSPECT(lease_resized, x.to, x.id, x.change)
TROUPE_INSPECT(slots_wanted, x.to, x.revision, x.slots, x.if_idle_for)

} // namespace troupe
