#include "turns/refusals.hpp"

#include "net/http/parser.hpp"
#include "net/proxy/answers.hpp"

namespace troupe::turns {

using enum call_disposition;

namespace {

constexpr const char* may_have_committed =
    "the turn may have been committed, so repeat it only with an Idempotency-Key";

call_result discreet(call_disposition disposition, int status, std::string_view code,
                     const failure& why, audience to, const std::string& general_text) {
  auto result =
      refusal(disposition, status, code, to == audience::insider ? why.message : general_text);
  result.cause = why.message;
  return result;
}

} // namespace

audience audience_of(const function_call& call) {
  if (call.attempt.number > 0)
    return audience::dispatcher;
  return call.turn.is_public ? audience::outsider : audience::insider;
}

call_result refusal(call_disposition disposition, int status, std::string_view code,
                    const std::string& why) {
  auto answer = net::ledger_refusal(status, code, why);
  call_result result{0, disposition, why, status, {}, std::move(answer.body)};
  net::for_each_header(answer.headers,
                       [&](auto name, auto value) { result.headers.emplace_back(name, value); });
  if (status == 429 || status == 503)
    result.headers.emplace_back("Retry-After", "1");
  return result;
}

call_result refusal_of_call(const failure& why, audience to) {
  switch (why.code) {
  case errc::interrupted: // Its stored call has gone on without it.
    return refusal(failed, 409, "conflict", why.message);
  case errc::conflict:
    return refusal(answered, 409, "conflict", why.message);
  case errc::at_capacity:
    return refusal(not_sent, 429, "backlog_full", why.message);
  case errc::already_exists:
    return refusal(answered, 422, "key_reused", why.message);
  case errc::bad_request:
    return refusal(answered, 400, "bad_request", why.message);
  default:
    return discreet(not_sent, 503, "capability_unavailable", why, to,
                    "the ledger is down or full; try again");
  }
}

call_result refusal_of_commit(const failure& why, audience to) {
  switch (why.code) {
  case errc::interrupted:
    return refusal_of_call(why, to);
  case errc::conflict:
    return refusal(not_sent, 503, "turn_conflict", why.message);
  case errc::at_capacity:
    return discreet(answered, 429, "backlog_full", why, to,
                    "the turn has committed nothing, since a backlog is full; try again later");
  case errc::unavailable:
    // The dispatcher then pauses. If the commit was made after all, that has ended the call.
    return discreet(to == audience::dispatcher ? not_sent : unknown, 503, "capability_unavailable",
                    {why.code, why.message + "; " + may_have_committed}, to,
                    std::string{"the ledger is down or full; "} + may_have_committed);
  default:
    return discreet(answered, 500, "turn_failed", why, to,
                    "the turn has committed nothing; the node's log says why");
  }
}

} // namespace troupe::turns
