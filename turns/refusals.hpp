#pragma once

#include "messages/calls.hpp"

// The results of calls that the node has ended itself. Each has an answer for a client, and a
// disposition that tells a trigger or the dispatcher whether to try again.
namespace troupe::turns {

/// Who gets a result. A cause may quote state, or name functions and the ledger's place.
enum class audience : std::uint8_t {
  insider,
  outsider,
  dispatcher, ///< It stores the answer, which an outsider may then fetch.
};

[[nodiscard]] audience audience_of(const function_call& call);

[[nodiscard]] call_result refusal(call_disposition disposition, int status, std::string_view code,
                                  const std::string& why);

/// For a call whose function has not run.
[[nodiscard]] call_result refusal_of_call(const failure& why, audience to);
/// For one whose changes were not stored, or not surely.
[[nodiscard]] call_result refusal_of_commit(const failure& why, audience to);

} // namespace troupe::turns
