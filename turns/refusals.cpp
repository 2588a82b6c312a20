#include "turns/refusals.hpp"

#include "net/http/parser.hpp"
#include "net/proxy/answers.hpp"

namespace troupe::turns {

using enum call_disposition;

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

call_result failed_turn(const std::string& why, bool is_public) {
  return refusal(answered, 500, "turn_failed",
                 is_public ? "the turn has committed nothing; the node's log says why" : why);
}

call_result refusal_for(const failure& why, bool has_run, bool is_public) {
  switch (why.code) {
  case errc::conflict:
    return refusal(not_sent, 503, "turn_conflict", why.message);
  case errc::interrupted:
    return refusal(failed, 409, "conflict", why.message);
  case errc::forbidden:
    return refusal(answered, 409, "conflict", why.message);
  case errc::at_capacity:
    return refusal(has_run ? answered : not_sent, 429, "backlog_full", why.message);
  case errc::already_exists:
    return has_run ? failed_turn(why.message, is_public)
                   : refusal(answered, 422, "key_reused", why.message);
  case errc::bad_request:
  case errc::too_large:
    return has_run ? failed_turn(why.message, is_public)
                   : refusal(answered, 400, "bad_request", why.message);
  default: // The cause names the database's address or file.
    return refusal(has_run ? unknown : not_sent, 503, "capability_unavailable",
                   (is_public ? "the ledger is down or full" : why.message) +
                       (has_run ? "; the turn may have been committed, so repeat it only with an "
                                  "Idempotency-Key"
                                : "; try again"));
  }
}

} // namespace troupe::turns
