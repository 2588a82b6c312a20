#pragma once

#include "ledger/backend.hpp"

namespace troupe::ledger {

/// The script at each index takes a ledger from that format to the next. A released one never
/// changes.
[[nodiscard]] std::span<const std::string_view> migrations();

/// Connects, and runs the `steps` that the ledger lacks in one transaction. Refuses a ledger that
/// has had more.
[[nodiscard]] std::unique_ptr<connection>
open(const backend& chosen, const stop_flag& stop,
     std::span<const std::string_view> steps = migrations());

} // namespace troupe::ledger
