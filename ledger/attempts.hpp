#pragma once

#include "ledger/records.hpp"
#include "resources/invocation.hpp"

// What the result of an attempt means for a stored call. No database or clock is involved.
namespace troupe::ledger {

inline constexpr std::size_t max_cause_bytes = 2048;

/// A way for a call to end, with Fission's words for it.
struct ending {
  std::string_view reason; ///< Empty for a success.
  std::string_view condition;

  bool operator==(const ending&) const = default;
};

namespace endings {
inline constexpr ending success{"", "Success"};
inline constexpr ending redirected{"http_3xx", "Http3xx"};
inline constexpr ending refused{"http_4xx", "Http4xx"};
inline constexpr ending answer_too_large{"answer_too_large", "AnswerTooLarge"};
inline constexpr ending exhausted{"retries exhausted", "RetriesExhausted"};
inline constexpr ending expired{"expired", "EventAgeExceeded"};
inline constexpr ending run_failed{"run_failed", "RunFailed"};
} // namespace endings

struct try_again {
  duration pause = {};
};

using verdict = std::variant<ending, try_again>;

/// Updates the call's counts and its cause. `time_left` is until the call is too old.
[[nodiscard]] verdict judge(call_record& call, const call_result& result,
                            const retry_policy& policy, duration time_left, std::uint64_t random);

} // namespace troupe::ledger
