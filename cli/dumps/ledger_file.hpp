#pragma once

#include "cli/dumps/snapshot.hpp"

// The stored calls and the state in a dump. An empty `ns` stands for every namespace.
namespace troupe::cli {

[[nodiscard]] flag no_ledger_flag();

/// Does nothing for an installation without a ledger. Throws if there is one that cannot be read.
void dump_ledger(const client& node, const std::string& ns, const snapshot& dump);

/// Throws unless the installation has a ledger that works.
void need_ledger(const client& node);

/// Returns how many calls and keys were new.
std::int64_t restore_ledger(const client& node, const std::string& ns, const snapshot& dump);

} // namespace troupe::cli
