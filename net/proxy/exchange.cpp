#include "net/proxy/exchange.hpp"

#include "messages/text.hpp"
#include "net/proxy/forwarding.hpp"

#include <array>
#include <ctime>

namespace troupe::net {

namespace {

/// So that a client which vanishes from a silent WebSocket frees its slot.
constexpr duration websocket_probe_interval = 30s;

std::string http_date() {
  const auto now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", &parts)};
}

} // namespace

exchange::exchange(const client_limits& limits)
    : limits_{&limits}, parser_{http_parser::direction::requests, limits.max_header_bytes} {}

void exchange::begin(channel& client, time_point now, bool is_public) {
  client_ = &client;
  parser_.reset();
  body_.clear();
  request_id_.clear();
  cors_headers_.reset();
  tally_.reset();
  max_body_bytes_ = is_public ? limits_->max_body_bytes : 0;
  body_bytes_ = response_bytes_ = 0;
  status_ = caller_left;
  began_ = now;
  request_ = request_phase::head;
  response_ = response_phase::none;
  keep_alive_ = true;
  awaits_invitation_ = hopeless_ = has_answer_failed_ = false;
  deadline_ = now + limits_->header_timeout;
}

void exchange::read(time_point now) {
  if (request_ == request_phase::head) {
    read_head();
    if (has_request())
      deadline_ = never;
    else if (now >= deadline_)
      refuse(408,
             "the request's headers took longer than " + format_duration(limits_->header_timeout));
  }
  read_body();
}

void exchange::read_head() {
  const auto [status, consumed] = parser_.read_head(client_->input());
  client_->consume(consumed);
  if (status == parse_status::too_large)
    return refuse(431, "the request's line and headers exceed " +
                           std::to_string(limits_->max_header_bytes) + " bytes");
  if (status == parse_status::malformed)
    return refuse(400, parser_.complaint());
  if (status == parse_status::incomplete) {
    if (client_left() && client_->input().empty())
      cut_off();
    else if (client_left())
      refuse(400, "the request ends inside its headers");
    return;
  }
  const auto& head = request();
  request_ = head.has_body ? request_phase::body : request_phase::complete;
  keep_alive_ = keep_alive_ && head.keep_alive;
  if (head.expect.empty() || !head.is_http11)
    return;
  if (equal_ignoring_case(head.expect, "100-continue"))
    awaits_invitation_ = head.has_body;
  else
    refuse(417, "the only expectation is 100-continue");
}

void exchange::read_body() {
  // Nobody wants the rest, but reading it keeps the connection usable.
  if (response_ended() && request_ == request_phase::body)
    body_.clear();
  if (request_ != request_phase::body || body_.size() >= body_window)
    return;
  const auto held = body_.size();
  const auto [status, consumed] = parser_.read_body(client_->input(), body_);
  client_->consume(consumed);
  if (const auto refusal = refusal_of_size(body_bytes_ += body_.size() - held)) {
    request_ = request_phase::failed;
    keep_alive_ = false;
    return respond(*refusal);
  }
  if (status == parse_status::complete)
    request_ = request_phase::complete;
  else if (status != parse_status::incomplete)
    refuse(400, parser_.complaint());
  else if (client_left())
    refuse(400, "the request ends inside its body");
}

std::optional<answer> exchange::refusal_of_size(std::uint64_t body_bytes) const {
  if (max_body_bytes_ == 0 || body_bytes <= max_body_bytes_)
    return std::nullopt;
  return text_answer(413, "413 Payload Too Large: the request's body exceeds " +
                              std::to_string(max_body_bytes_) + " bytes");
}

void exchange::count_as_failed() {
  has_answer_failed_ = response_begun();
  if (has_answer_failed_ && tally_)
    ++std::exchange(tally_, nullptr)->failures;
}

void exchange::pump(time_point now) {
  if (response_ended())
    read_body();
  client_->flush();
  if (has_request()) {
    // A body that we only discard earns no more time.
    const auto moved = client_->bytes_sent() + (response_ended() ? 0 : client_->bytes_received());
    if (!waits_for_client())
      deadline_ = never;
    else if (std::exchange(progress_, moved) != moved || deadline_ == never)
      deadline_ = now + limits_->stall_timeout;
  }
  if (client_->write_error() != 0 || client_->input_broke() ||
      (now >= deadline_ && client_->is_backed_up())) {
    hopeless_ = true;
    request_ = body_complete() ? request_ : request_phase::failed;
    cut_off();
  } else if (now >= deadline_) {
    refuse(408, "the request's body stalled for " + format_duration(limits_->stall_timeout));
    deadline_ = now + limits_->stall_timeout;
    client_->flush();
  }
  if (body_complete())
    client_->shrink();
  // Even with the request complete: this is how we notice a client that hangs up.
  client_->read_more(std::max(body_window, limits_->max_header_bytes + 2));
}

bool exchange::waits_for_client() const {
  return client_->is_backed_up() ||
         (request_ == request_phase::body && (body_.size() < body_window || response_ended()));
}

void exchange::invite_body() {
  if (std::exchange(awaits_invitation_, false))
    client_->output() += "HTTP/1.1 100 Continue\r\n\r\n";
}

void exchange::respond(const answer& whole) {
  if (response_begun())
    return cut_off();
  auto& out = client_->output();
  message_head head;
  head.status = whole.status;
  head.reason = reason_phrase(whole.status);
  begin_head(head);
  out += whole.headers;
  append_header(out, "Date", http_date());
  if (whole.status != 204)
    write_content_length(whole.body.size(), out);
  // A client that was never invited may or may not send its body, so we cannot skip it.
  end_head(!awaits_invitation_);
  if (request().method != "HEAD")
    continue_response(whole.body);
  end_response();
}

void exchange::begin_response(const message_head& response) {
  auto& out = client_->output();
  begin_head(response);
  if (response.content_length || !response.has_body) {
    response_ = response_phase::sized;
    if (response.content_length && response.status != 204)
      write_content_length(*response.content_length, out);
  } else if (request().is_http11) {
    response_ = response_phase::chunked;
    out += "Transfer-Encoding: chunked\r\n";
  } else {
    response_ = response_phase::until_close;
  }
  end_head(response_ != response_phase::until_close);
}

void exchange::continue_response(std::string_view bytes) {
  response_bytes_ += bytes.size();
  if (response_ == response_phase::chunked)
    append_chunk(client_->output(), bytes);
  else
    client_->output() += bytes;
}

void exchange::end_response() {
  if (response_ == response_phase::chunked)
    client_->output() += last_chunk;
  response_ = response_phase::ended;
}

channel& exchange::begin_upgrade(const message_head& response) {
  begin_head(response);
  client_->output().append(websocket_headers).append("\r\n");
  client_->probe_when_idle(websocket_probe_interval);
  response_ = response_phase::until_close;
  keep_alive_ = false;
  return *client_;
}

void exchange::cut_off() {
  // Any other framing shows by itself that bytes are missing.
  hopeless_ = hopeless_ || response_ == response_phase::until_close;
  keep_alive_ = false;
  response_ = response_phase::ended;
}

bool exchange::finished() const {
  return response_ended() && (hopeless_ || client_->unsent() == 0) &&
         (!keep_alive_ || request_ != request_phase::body);
}

void exchange::refuse(int status, std::string_view reason) {
  request_ = request_phase::failed;
  keep_alive_ = false;
  respond(text_answer(status, std::to_string(status) + ' ' + std::string{reason_phrase(status)} +
                                  ": " + std::string{reason}));
}

void exchange::begin_head(const message_head& response) {
  write_response(response, request_id_, cors_headers_, client_->output());
  status_ = response.status;
  if (!tally_)
    return;
  if (response.status != caller_left)
    ++tally_->calls;
  if (response.status >= 400)
    std::exchange(tally_, nullptr)->failures += response.status != caller_left ? 1 : 0;
}

void exchange::end_head(bool can_keep_alive) {
  keep_alive_ = keep_alive_ && can_keep_alive;
  auto& out = client_->output();
  if (!keep_alive_)
    out += "Connection: close\r\n";
  else if (!request().is_http11)
    out += "Connection: keep-alive\r\n";
  out += "\r\n";
}

} // namespace troupe::net
