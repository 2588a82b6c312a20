#pragma once

#include "tests/simulation/world.hpp"

#include <ostream>

namespace troupe::simulation {

/// A minute of calls and faults, then calm. Returns a summary, which the seed alone decides, and
/// throws `violation`.
std::string run_storm(std::uint64_t seed, bug planted, std::ostream* trace = nullptr);

enum class ledger_bug : std::uint8_t {
  none,
  a_lost_take_is_forgotten,
  a_successor_takes_live_calls
};

/// The same for stored calls, with lost and late commits.
std::string run_stored_calls(std::uint64_t seed, ledger_bug planted);

enum class turn_bug : std::uint8_t { none, a_commit_ignores_the_version };

/// The same for keys that two nodes both own.
std::string run_turns(std::uint64_t seed, turn_bug planted);

/// Writes what a large installation asks of its pool manager.
void report_load(std::size_t routers, std::size_t functions, std::ostream& out);

} // namespace troupe::simulation
