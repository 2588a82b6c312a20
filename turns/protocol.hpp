#pragma once

#include "ledger/turns.hpp"

// What a node and a worker say to each other about a turn. docs/turns.md describes it.
namespace troupe::turns {

inline constexpr std::string_view turn_header = "X-Troupe-Turn";
inline constexpr std::string_view changes_header = "X-Troupe-Changes";

/// Null if there is no such function.
using function_finder = std::function<function_ptr(const object_key&)>;

/// The value of `turn_header`.
[[nodiscard]] std::string describe_turn(const ledger::turn& call, const ledger::turn_start& start,
                                        duration timeout);

/// The body of a 202.
[[nodiscard]] std::string describe_accepted(const ledger::accepted_call& call);

/// Whose changes they are.
struct sender {
  object_key function;
  header_list context;     ///< As in `ledger::event`.
  std::uint32_t depth = 0; ///< Of the calls that it sends.
};

/// Throws unless the JSON is in order, within all limits, and names only functions that exist.
[[nodiscard]] ledger::turn_changes read_changes(std::string_view text, const sender& from,
                                                const function_finder& find);

} // namespace troupe::turns
