#include "net/proxy/exchange.hpp"

#include "base/text.hpp"
#include "net/proxy/forwarding.hpp"

namespace troupe::net {

namespace {

/// So that a client which vanishes from a silent WebSocket frees its slot.
constexpr duration websocket_probe_interval = 30s;

/// A browser hides `Set-Cookie` from the console, and would join headers that share a name.
void write_cookie_copies(const message_head& response, std::string& out) {
  for (int number = 0; const auto& header : response.headers)
    if (equal_ignoring_case(header.name, "set-cookie"))
      append_header(out, "X-Troupe-Set-Cookie-" + std::to_string(++number), header.value);
}

} // namespace

exchange::exchange(const client_limits& limits, const router_settings& router)
    : http_call{limits, router},
      parser_{http_parser::direction::requests, limits.max_header_bytes} {}

void exchange::begin(channel& client, time_point now, bool is_admin) {
  client_ = &client;
  parser_.reset();
  reset(parser_.head(), now, is_admin);
  framing_ = framing::sized;
  keep_alive_ = true;
  needs_reset_ = false;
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
    return refuse_large_head();
  if (status == parse_status::malformed)
    return refuse(400, parser_.error_text());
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
  // Discard the rest of an answered request's body, which keeps the connection usable.
  if (response_ended() && request_ == request_phase::body)
    body_.clear();
  if (request_ != request_phase::body || body_.size() >= body_window)
    return;
  const auto held = body_.size();
  const auto [status, consumed] = parser_.read_body(client_->input(), body_);
  client_->consume(consumed);
  if (const auto refusal = refusal_of_size(body_bytes_ += body_.size() - held))
    return refuse(*refusal);
  if (status == parse_status::complete)
    request_ = request_phase::complete;
  else if (status != parse_status::incomplete)
    refuse(400, parser_.error_text());
  else if (client_left())
    refuse(400, "the request ends inside its body");
}

void exchange::pump(time_point now) {
  if (response_ended())
    read_body();
  client_->flush();
  if (has_request()) // A body that we only discard earns no more time.
    keep_deadline(waits_for_client(),
                  client_->bytes_sent() + (response_ended() ? 0 : client_->bytes_received()), now);
  if (client_->write_error() != 0 || client_->input_broke() ||
      (now >= deadline_ && client_->is_backed_up())) {
    needs_reset_ = true;
    request_ = body_complete() ? request_ : request_phase::failed;
    cut_off();
  } else if (now >= deadline_) {
    refuse_stalled_body();
    deadline_ = now + limits_->stall_timeout;
    client_->flush();
  }
  if (body_complete())
    client_->shrink();
  // Read even when the request is complete, to notice a client that hangs up.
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

void exchange::begin_own_response(const message_head& response, std::string_view own_headers) {
  auto& out = client_->output();
  begin_head(response);
  out += own_headers;
  if (response.content_length || !response.has_body) {
    if (response.content_length && response.status != 204)
      write_content_length(*response.content_length, out);
  } else if (request().is_http11) {
    framing_ = framing::chunked;
    out += "Transfer-Encoding: chunked\r\n";
  } else {
    framing_ = framing::until_close;
    keep_alive_ = false;
  }
  if (!keep_alive_)
    out += "Connection: close\r\n";
  else if (!request().is_http11)
    out += "Connection: keep-alive\r\n";
  out += "\r\n";
}

void exchange::continue_response(std::string_view bytes) {
  response_bytes_ += bytes.size();
  if (framing_ == framing::chunked)
    append_chunk(client_->output(), bytes);
  else
    client_->output() += bytes;
}

void exchange::end_response(std::string_view trailers) {
  if (framing_ == framing::chunked && !response_ended())
    client_->output().append("0\r\n").append(trailers).append("\r\n");
  response_ = response_phase::ended;
}

channel* exchange::begin_upgrade(const message_head& response) {
  begin_head(response);
  client_->output().append(websocket_headers).append("\r\n");
  client_->probe_when_idle(websocket_probe_interval);
  framing_ = framing::until_close;
  keep_alive_ = false;
  return client_;
}

void exchange::cut_off() {
  // Only a body that ends at the close needs a reset to show that bytes are missing.
  needs_reset_ = needs_reset_ || (framing_ == framing::until_close && !response_ended());
  keep_alive_ = false;
  response_ = response_phase::ended;
}

bool exchange::finished() const {
  return response_ended() && (needs_reset_ || client_->unsent() == 0) &&
         (!keep_alive_ || request_ != request_phase::body);
}

void exchange::begin_head(const message_head& response) {
  write_status_line(response, client_->output());
  write_response_headers(response, request_id(), cors_headers_, client_->output());
  if (is_admin_ && !request().find("X-Troupe-Show-Cookies").empty())
    write_cookie_copies(response, client_->output());
  note_response(response.status);
}

} // namespace troupe::net
