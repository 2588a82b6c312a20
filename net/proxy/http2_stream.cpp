#include "net/proxy/http2_stream.hpp"

#include "base/text.hpp"
#include "net/proxy/http2_connection.hpp"

#include <array>

namespace troupe::net {

namespace {

/// For an upload that a worker is taking. The first window would allow only 64 KiB per round trip.
constexpr std::int32_t wide_window = 1 << 20;

} // namespace

http2_stream::http2_stream(thread_context& context)
    : http_call{context.config.clients, context.config.router}, timer_{*context.loop, *this},
      handler_{context, *this} {}

void http2_stream::begin(http2_connection& home, std::int32_t id, time_point now) {
  home_ = &home;
  id_ = id;
  request_head_.reset();
  reset(request_head_.head(), now, false);
  is_head_too_large_ = has_all_arrived_ = is_closed_ = is_to_reset_ = false;
  handler_.begin(home.from(), *this);
}

void http2_stream::take_field(std::string_view name, std::string_view value) {
  if (!has_request()) // Trailers are dropped, as in HTTP/1.
    is_head_too_large_ |= !request_head_.add(name, value, limits_->max_header_bytes);
}

void http2_stream::take_head(bool has_body) {
  if (has_request())
    return;
  request_head_.finish(has_body);
  request_ = request_phase::body;
  awaits_invitation_ = has_body && equal_ignoring_case(request().expect, "100-continue");
  deadline_ = never;
}

void http2_stream::wake() {
  if (home_ != nullptr)
    home_->wake_for(*this);
}

bool http2_stream::advance(time_point now) {
  handler_.advance(now);
  if (!is_closed_ || handler_.is_running()) {
    timer_.wake_by(std::min(deadline_, handler_.deadline()));
    return true;
  }
  handler_.end(now);
  std::string{}.swap(arrived_);
  response_body_.reset();
  home_ = nullptr;
  return false;
}

void http2_stream::read(time_point /*now*/) {
  if (is_closed_ && !response_ended()) {
    if (request_ == request_phase::body)
      request_ = request_phase::failed;
    cut_off();
  }
  if (has_request() && std::exchange(is_head_too_large_, false))
    refuse_large_head();
  read_body();
}

void http2_stream::read_body() {
  const auto discards = response_ended() || request_failed();
  if (!has_request() || body_complete() || (!discards && body_.size() >= body_window))
    return;
  const auto count = arrived_.size();
  if (count > 0 && !is_closed_) {
    nghttp2_session_consume_stream(session(), id_, count);
    if (!discards && body_bytes_ >= 2 * body_window)
      nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, id_, wide_window);
  }
  if (!discards)
    body_ += arrived_;
  arrived_.clear();
  if (const auto refusal = discards ? std::nullopt : refusal_of_size(body_bytes_ += count))
    refuse(*refusal);
  else if (has_all_arrived_ && !discards)
    request_ = request_phase::complete;
  else if (request_ == request_phase::body && discards)
    request_ = request_phase::failed;
}

void http2_stream::pump(time_point now) {
  read_body();
  if (is_closed_) {
    deadline_ = never;
    return;
  }
  if (is_to_reset_ && !has_unsent())
    return send_reset(NGHTTP2_INTERNAL_ERROR);
  // A gRPC client may rightly be silent for long, so only the function's limits end its call. A
  // body that we only discard earns no more time.
  if (has_request())
    keep_deadline(has_unsent() || response_ended() || (awaits_body() && !is_grpc()),
                  body_bytes_ + response_bytes_ - response_body_.unsent(), now);
  if (now < deadline_)
    return;
  deadline_ = now + limits_->stall_timeout;
  if (has_request() && !response_begun())
    return refuse_stalled_body();
  send_reset(response_ended() && !has_unsent() ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
}

bool http2_stream::awaits_body() const {
  return request_ == request_phase::body && !has_all_arrived_ && body_.size() < body_window;
}

bool http2_stream::is_grpc() const {
  const auto type = request().find("content-type");
  return type.substr(0, type.find_first_of("+;")) == "application/grpc";
}

void http2_stream::invite_body() {
  if (!std::exchange(awaits_invitation_, false) || is_closed_)
    return;
  fields_.clear();
  fields_.add(":status", "100");
  nghttp2_submit_headers(session(), NGHTTP2_FLAG_NONE, id_, nullptr, fields_.data(), fields_.size(),
                         nullptr);
}

void http2_stream::begin_own_response(const message_head& response, std::string_view own_headers) {
  note_response(response.status);
  if (is_closed_)
    return;
  lines_.clear();
  write_response_headers(response, request_id(), cors_headers_, lines_);
  lines_ += own_headers;
  if (response.content_length && response.status != 204)
    write_content_length(*response.content_length, lines_);
  std::array<char, 3> status{};
  std::to_chars(status.begin(), status.end(), response.status);
  fields_.clear();
  fields_.add(":status", {status.data(), status.size()});
  fields_.add_lines(lines_);
  const auto body = response_body_.provider();
  if (nghttp2_submit_response(session(), id_, fields_.data(), fields_.size(),
                              response.has_body ? &body : nullptr) != 0)
    send_reset(NGHTTP2_INTERNAL_ERROR);
}

void http2_stream::continue_response(std::string_view bytes) {
  if (bytes.empty() || is_closed_)
    return;
  response_bytes_ += bytes.size();
  response_body_.append(bytes);
  nghttp2_session_resume_data(session(), id_);
}

void http2_stream::end_response(std::string_view trailers) {
  if (std::exchange(response_, response_phase::ended) == response_phase::ended || is_closed_)
    return;
  response_body_.end(trailers);
  nghttp2_session_resume_data(session(), id_);
}

void http2_stream::cut_off() {
  is_to_reset_ |= !response_ended();
  response_ = response_phase::ended;
}

void http2_stream::send_reset(std::uint32_t code) {
  nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id_, code);
  is_to_reset_ = false;
  deadline_ = never;
  response_ = response_phase::ended;
  if (request_ == request_phase::body)
    request_ = request_phase::failed;
}

nghttp2_session* http2_stream::session() const {
  return home_->session();
}

} // namespace troupe::net
