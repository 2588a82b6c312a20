#include "net/proxy/http_call.hpp"

#include "net/http/parser.hpp"

#include <fmt/core.h>

#include <array>
#include <ctime>

namespace troupe::net {

namespace {

std::string http_date() {
  const auto now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", &parts)};
}

} // namespace

void http_call::reset(const message_head& head, time_point now, bool is_admin) {
  incoming_call::reset(head, now);
  cors_headers_.reset();
  body_bytes_ = 0;
  deadline_ = now + limits_->header_timeout;
  is_admin_ = is_admin;
  awaits_invitation_ = false;
}

std::optional<answer> http_call::refusal_of_size(std::uint64_t body_bytes) const {
  if (is_admin_ || limits_->max_body_bytes == 0 || body_bytes <= limits_->max_body_bytes)
    return std::nullopt;
  return text_answer(413, "413 Payload Too Large: the request's body exceeds " +
                              std::to_string(limits_->max_body_bytes) + " bytes");
}

void http_call::respond(const answer& whole) {
  if (response_begun())
    return cut_off();
  message_head head;
  head.status = whole.status;
  head.reason = reason_phrase(whole.status);
  head.content_length = whole.body.size();
  head.has_body = !whole.body.empty() && request().method != "HEAD";
  auto headers = whole.headers;
  append_header(headers, "Date", http_date());
  // A client that got no `100 Continue` may or may not send its body, so we cannot skip it.
  if (awaits_invitation_)
    close_afterwards();
  begin_own_response(head, headers);
  if (head.has_body)
    continue_response(whole.body);
  end_response({});
}

void http_call::fail(const call_failure& why) {
  const auto explains =
      is_admin_ || (router_->debug && request().find("X-Fission-Debug") == "true");
  if (router_->debug && !explains && why.what == call_error::specialization_failed)
    respond(text_answer(500, why.detail));
  else
    respond(error_answer(why.what, request_id(), trace_parent(), explains ? why.detail : "",
                         router_->structured_errors || is_admin_));
}

void http_call::refuse(const answer& why) {
  request_ = request_phase::failed;
  close_afterwards();
  respond(why);
}

void http_call::refuse(int status, std::string_view reason) {
  refuse(text_answer(status, fmt::format("{} {}: {}", status, reason_phrase(status), reason)));
}

void http_call::refuse_large_head() {
  refuse(431,
         fmt::format("the request's line and headers exceed {} bytes", limits_->max_header_bytes));
}

void http_call::refuse_slow_body() {
  refuse(408, "the request's body took longer than the function may run");
}

void http_call::refuse_stalled_body() {
  refuse(408, "the request's body stalled for " + format_duration(limits_->stall_timeout));
}

void http_call::keep_deadline(bool is_clients_turn, std::uint64_t progress, time_point now) {
  if (!is_clients_turn)
    deadline_ = never;
  else if (std::exchange(progress_, progress) != progress || deadline_ == never)
    deadline_ = now + limits_->stall_timeout;
}

} // namespace troupe::net
