#include "net/proxy/call_record.hpp"

namespace troupe::net {

namespace {

constexpr std::size_t max_cause_bytes = 2048;
constexpr std::size_t max_path_bytes = 256;

} // namespace

void call_record::begin(dispatch::function_meter& meter, std::string_view route, time_point now) {
  series_ = meter.begin(route, client_.request().method);
  meter_ = &meter;
  began_ = now;
  queued_at_ = answered_at_ = never;
  waited_.reset();
  error_.reset();
}

void call_record::left_queue(time_point now) {
  if (queued_at_ != never)
    waited_ = waited_.value_or(0ns) + (now - std::exchange(queued_at_, never));
}

void call_record::failed(call_error what, std::string_view detail) {
  // An answer that we end as agreed, or because of its caller, is no failure of the function's.
  if (what == call_error::client_disconnect ||
      (client_.response_begun() && !client_.has_answer_failed()))
    return;
  error_ = what;
  cause_ = detail.substr(0, max_cause_bytes);
}

void call_record::end(std::string_view worker, time_point now) {
  auto* meter = std::exchange(meter_, nullptr);
  if (meter == nullptr)
    return;
  left_queue(now);
  dispatch::call_outcome outcome{client_.status(), std::min(answered_at_, now) - began_,
                                 now - began_, waited_};
  outcome.is_error = error_ || outcome.status >= 500 || client_.has_answer_failed();
  if (error_) {
    outcome.component = form_of(*error_).component;
    outcome.reason = form_of(*error_).reason;
  }
  if (outcome.is_error) {
    auto failed = failure(outcome);
    failed.worker = worker;
    meter->note(std::move(failed));
  }
  meter->end(series_, outcome);
  traffic_.count(outcome);
}

dispatch::failed_call call_record::failure(const dispatch::call_outcome& outcome) const {
  const auto& request = client_.request();
  // Without its query, which may hold a secret.
  const auto path = request.target.substr(0, std::min(request.target.find('?'), max_path_bytes));
  dispatch::failed_call failed{wall_now(),
                               client_.request_id(),
                               outcome.status,
                               outcome.reason,
                               cause_,
                               std::string{request.method.substr(0, max_path_bytes)},
                               std::string{path},
                               {},
                               outcome.took};
  if (error_)
    return failed;
  if (client_.has_answer_failed()) {
    failed.reason = "answer_cut_off";
    failed.cause = "the worker's connection ended inside its response";
  } else {
    failed.reason = "function_response";
    failed.cause =
        "the function itself answered " + std::to_string(outcome.status) + "; its log may say why";
  }
  return failed;
}

} // namespace troupe::net
