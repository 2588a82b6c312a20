#include "ledger/attempts.hpp"

namespace troupe::ledger {

namespace {

duration pause_after(std::uint32_t setbacks, const retry_policy& policy, std::uint64_t random) {
  auto pause = policy.base;
  for (; setbacks > 1 && pause < policy.cap; --setbacks)
    pause *= 2;
  pause = std::min(pause, policy.cap);
  // Not down to zero, or the attempts could all be spent within one short outage.
  const auto most_cut = static_cast<std::uint64_t>(pause.count() / 2) + 1;
  return policy.has_jitter ? pause - duration{random % most_cut} : pause;
}

std::string cause_of(const call_result& result) {
  auto cause = result.cause.substr(0, max_cause_bytes);
  if (result.disposition != call_disposition::answered)
    return cause;
  return "the function answered " + std::to_string(result.status) + (cause.empty() ? "" : ": ") +
         cause;
}

} // namespace

verdict judge(call_record& call, const call_result& result, const retry_policy& policy,
              duration time_left, std::uint64_t random) {
  const auto status = result.status;
  const auto is_answered = result.disposition == call_disposition::answered;
  call.cause = is_answered && status < 300 ? "" : cause_of(result);
  if (result.disposition == call_disposition::not_sent) {
    --call.attempts;
    if (status == 404) // The alias or version that the call names is gone.
      call.qualifier.clear();
    return try_again{};
  }
  if (is_answered && status < 300)
    return endings::success;
  // The function has done its work, and only its answer cannot be kept.
  if (result.disposition == call_disposition::failed && status / 100 == 2)
    return endings::answer_too_large;
  // A repeat would get the same redirect, and might do the work twice.
  if (is_answered && status < 500 && status != 408 && status != 429)
    return status < 400 ? endings::redirected : endings::refused;
  if (result.disposition == call_disposition::unknown)
    return try_again{};

  const auto is_exempt =
      result.disposition == call_disposition::worker_lost && ++call.deaths <= max_exempt_deaths;
  call.failures += is_exempt ? 0 : 1;
  if (call.failures >= policy.max_attempts)
    return endings::exhausted;
  const auto pause = pause_after(is_exempt ? call.deaths : call.failures, policy, random);
  if (pause > time_left)
    return endings::expired;
  return try_again{pause};
}

} // namespace troupe::ledger
