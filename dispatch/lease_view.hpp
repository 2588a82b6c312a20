#pragma once

#include "dispatch/slot_board.hpp"
#include "messages/json.hpp"

namespace troupe::dispatch {

/// A board's leases, as the admin API shows them.
[[nodiscard]] inline json::array describe_leases(const slot_board& board) {
  json::array leases;
  for (const auto& posted : board.postings())
    leases.push_back(json::object{{"worker", posted.held->worker},
                                  {"slots", posted.slots},
                                  {"inUse", posted.in_use},
                                  {"draining", posted.withdrawn.has_value()}});
  return leases;
}

} // namespace troupe::dispatch
