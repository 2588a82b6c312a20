#include "net/proxy/call_record.hpp"

#include "net/traces/tracer.hpp"

#include <fmt/core.h>

#include <array>

namespace troupe::net {

namespace {

constexpr std::size_t max_cause_bytes = 2048;
constexpr std::size_t max_path_bytes = 256;

/// The query is left out, since it may hold a secret.
std::string_view path_of(const message_head& request) {
  return request.target.substr(0, std::min(request.target.find('?'), max_path_bytes));
}

} // namespace

void call_record::begin(dispatch::slot_board& board, std::string_view route, time_point now) {
  series_ = board.meter().begin(route, client_.request().method);
  board_ = &board;
  began_ = now;
  queued_at_ = sent_at_ = answered_at_ = never;
  waited_.reset();
  error_.reset();
  if (is_traced())
    route_ = route;
}

void call_record::joined_queue(time_point now) {
  queued_at_ = now;
  waits_for_first_worker_ = is_traced() && board_->leases().empty();
}

void call_record::left_queue(time_point now) {
  if (queued_at_ == never)
    return;
  if (const auto& trace = client_.trace(); is_traced()) {
    const auto wait = random_number();
    traces_->add(trace.onward,
                 {"wait", trace_span::kind::internal, wait, trace.own_span, queued_at_, now});
    if (waits_for_first_worker_)
      traces_->add(trace.onward, {"cold start", trace_span::kind::internal, random_number(), wait,
                                  queued_at_, now});
  }
  waited_ = waited_.value_or(0ns) + (now - std::exchange(queued_at_, never));
}

void call_record::failed(call_error what, std::string_view detail) {
  // A response that ends at an agreed limit, or because of its caller, is not a function's failure.
  if (what == call_error::client_disconnect ||
      (client_.response_begun() && !client_.has_answer_failed()))
    return;
  error_ = what;
  cause_ = detail.substr(0, max_cause_bytes);
}

void call_record::end(std::string_view worker, time_point now) {
  if (board_ == nullptr)
    return;
  left_queue(now);
  dispatch::call_outcome outcome{client_.status(), std::min(answered_at_, now) - began_,
                                 now - began_, waited_};
  outcome.is_error = error_ || outcome.status >= 500 || client_.has_answer_failed();
  if (error_) {
    outcome.component = form_of(*error_).component;
    outcome.reason = form_of(*error_).reason;
  }
  auto failed = outcome.is_error ? std::optional{failure(outcome)} : std::nullopt;
  if (is_traced())
    add_spans(worker, failed ? failed->reason : "", now);
  auto& meter = std::exchange(board_, nullptr)->meter();
  if (failed) {
    failed->worker = worker;
    meter.note(std::move(*failed));
  }
  meter.end(series_, outcome);
  traffic_.count(outcome);
}

void call_record::add_spans(std::string_view worker, std::string_view error_text,
                            time_point now) const {
  const auto& trace = client_.trace();
  const auto& request = client_.request();
  const auto function = board_->function();
  const auto key = function ? function->meta().key : object_key{};
  const auto method = dispatch::method_label(request.method);
  const auto attributes =
      std::to_array<trace_span::attribute>({{"http.request.method", method},
                                            {"http.route", route_},
                                            {"url.path", path_of(request)},
                                            {"http.response.status_code", client_.status()},
                                            {"faas.name", key.name},
                                            {"faas.instance", worker},
                                            {"troupe.namespace", key.ns},
                                            {"troupe.request_id", client_.request_id()},
                                            {"error.type", error_text}});
  traces_->add(trace.onward, {fmt::format("{} {}", method, route_.empty() ? key.text() : route_),
                              trace_span::kind::server, trace.own_span, trace.caller_span,
                              client_.began(), now, attributes, error_text});
  if (sent_at_ != never)
    traces_->add(trace.onward, {"call",
                                trace_span::kind::client,
                                trace.onward.span,
                                trace.own_span,
                                sent_at_,
                                now,
                                {},
                                error_text});
}

dispatch::failed_call call_record::failure(const dispatch::call_outcome& outcome) const {
  const auto& request = client_.request();
  dispatch::failed_call failed{wall_now(),
                               client_.request_id(),
                               outcome.status,
                               outcome.reason,
                               cause_,
                               std::string{request.method.substr(0, max_path_bytes)},
                               std::string{path_of(request)},
                               {},
                               outcome.took};
  if (error_)
    return failed;
  if (client_.has_answer_failed() && client_.raised().empty()) {
    failed.reason = "answer_cut_off";
    failed.cause = "the worker's connection ended inside its response";
  } else {
    failed.reason = "function_response";
    failed.cause = client_.raised();
    if (failed.cause.empty())
      failed.cause = "the function itself answered " + std::to_string(outcome.status) +
                     "; its log may say why";
  }
  return failed;
}

} // namespace troupe::net
