#pragma once

#include "messages/workers.hpp"

// What the pool manager and a pool say to each other about claims.
namespace troupe::actors {

/// Has a generic worker load `function`. Ends in one `worker_loaded` or `load_failed`.
struct claim_worker {
  claim_id claim = 0;
  function_ptr function;
  bool is_first = false; ///< The function has no other worker, so this claim goes ahead.
};

/// A claim that is still queued ends in `errc::interrupted`.
struct cancel_claim {
  claim_id claim = 0;
  bool even_if_loading = false;
};

/// The claim has a worker, and waits only for the function's own code.
struct load_began {
  claim_id claim = 0;
};

} // namespace troupe::actors
