#pragma once

#include "ledger/transaction.hpp"

// The ledger's side of delivery: which calls may start, and what their results lead to.
namespace troupe::ledger {

struct process_identity {
  std::uint64_t id = 0;
  /// Whether another process that has taken calls still runs them, as during a restart.
  std::function<bool(std::uint64_t)> is_alive;
};

/// Refuses with `errc::conflict`, before any change, a round that wants calls after another process
/// has taken over.
[[nodiscard]] round_reply run_round(transaction& ledger, const delivery_round& round,
                                    const process_identity& self);

/// Ends a running call, or has it wait for another attempt, as its result calls for.
void settle(transaction& ledger, const call_record& before, const call_result& result);

/// Refuses as `accept` does if the backlog or the ledger is full.
call_serial add_dead_letter(transaction& ledger, dead_letter letter);

} // namespace troupe::ledger
