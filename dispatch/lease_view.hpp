#pragma once

#include "base/json.hpp"
#include "dispatch/slot_board.hpp"

namespace troupe::dispatch {

/// A board's leases, as the admin API shows them.
[[nodiscard]] inline json::array describe_leases(const slot_board& board) {
  json::array leases;
  for (const auto& entry : board.leases())
    leases.push_back(json::object{{"worker", entry.held->worker},
                                  {"slots", entry.slots},
                                  {"inUse", entry.in_use},
                                  {"draining", entry.withdrawn.has_value()}});
  return leases;
}

} // namespace troupe::dispatch
