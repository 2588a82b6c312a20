#pragma once

#include "messages/calls.hpp"

// The results of calls that the node has ended itself. Each has an answer for a client, and a
// disposition that tells a trigger or the dispatcher whether to try again.
namespace troupe::turns {

[[nodiscard]] call_result refusal(call_disposition disposition, int status, std::string_view code,
                                  const std::string& why);

/// A turn whose changes cannot be stored. The cause may quote state, so the public is not told.
[[nodiscard]] call_result failed_turn(const std::string& why, bool is_public);

/// For a failure of the ledger's. If the function `has_run`, it was at the commit.
[[nodiscard]] call_result refusal_for(const failure& why, bool has_run, bool is_public);

} // namespace troupe::turns
