#include "net/proxy/http1_relay.hpp"

#include "net/proxy/forwarding.hpp"

namespace troupe::net {

namespace {

/// A client that has closed its sending side may still be reading, or may be gone. If it is gone,
/// a write will tell; if there is nothing to write for this long, we assume so.
constexpr duration silent_stream_grace = 1s;

} // namespace

http1_relay::http1_relay() : parser_{http_parser::direction::responses, max_response_head} {}

void http1_relay::start(incoming_call& client, backend_connection backend) {
  client_ = &client;
  backend_ = std::move(backend.socket);
  const auto& request = client.request();
  parser_.reset(request.method == "HEAD");
  parser_.set_head_limit(client.response_head_limit());
  heard_ = backend_->bytes_received();
  websocket_ = nullptr;
  give_up_at_ = look_at_ = never;
  request_queued_ = request_cut_ = has_head_ = response_complete_ = false;

  auto& out = backend_->output();
  // A chunked body that is already complete gets a length, which every runtime understands.
  chunks_request_ = request.has_body && !request.content_length && !client.body_complete();
  if (chunks_request_)
    out += "Transfer-Encoding: chunked\r\n";
  else if (request.content_length || request.has_body)
    write_content_length(request.content_length.value_or(client.body().size()), out);
  out += "\r\n";
  sent_before_ = backend_->bytes_sent();
  queue_body();
}

relay::status http1_relay::advance(time_point now) {
  if (const auto early = status_before_sending())
    return *early;
  send_request();

  if (heard_ != backend_->bytes_received())
    last_heard_ = now;
  heard_ = backend_->bytes_received();
  auto state = has_head_ ? status::running : read_head();
  if (state == status::running && has_head_)
    state = is_websocket() ? pass_frames(now) : read_body(now);
  if (state == status::running)
    backend_->read_more(client_->response_head_limit() + 2);
  return state;
}

std::optional<backend_connection> http1_relay::finish() {
  auto backend = std::exchange(backend_, std::nullopt);
  const auto is_clean = backend && response_complete_ && parser_.head().keep_alive &&
                        request_queued_ && backend->unsent() == 0 && backend->write_error() == 0 &&
                        backend->input().empty() && !backend->input_ended() &&
                        !backend->is_reading();
  if (!is_clean)
    return std::nullopt;
  return backend_connection{std::move(*backend)};
}

/// An HTTP/2 server begins with a SETTINGS frame: its length, and then these bytes.
bool http1_relay::may_be_in_wrong_protocol() const {
  const auto input = backend_->input();
  return input.size() > 3 && input.substr(3).starts_with({"\4\0\0\0\0\0", 6});
}

void http1_relay::queue_body() {
  const auto& body = client_->body();
  auto& out = backend_->output();
  if (chunks_request_)
    append_chunk(out, body);
  else
    out += body;
  queued_ = body.size();
  request_queued_ = client_->body_complete();
  if (request_queued_ && chunks_request_)
    out += last_chunk;
}

void http1_relay::send_request() {
  // From the first byte on, the function may have run, and the request is never sent again.
  client_->body().erase(0, std::exchange(queued_, 0));

  while (!request_queued_ && !client_->request_failed() && backend_->unsent() < body_window) {
    client_->read_body();
    if (client_->body().empty() && !client_->body_complete())
      break;
    queue_body();
    client_->body().erase(0, std::exchange(queued_, 0));
    backend_->flush();
  }
  // The worker keeps its slot until it has noticed, and answered or closed.
  if (client_->request_failed() && !request_queued_ && !std::exchange(request_cut_, true))
    backend_->end_output();
}

relay::status http1_relay::read_head() {
  for (;;) {
    const auto [state, consumed] = parser_.read_head(backend_->input());
    backend_->consume(consumed);
    if (state == parse_status::incomplete && !backend_->input_ended())
      return status::running;
    if (state == parse_status::too_large && client_->refuse_large_response_head())
      return status::answered;
    // Closing is a fair answer to half a request.
    if (state != parse_status::complete)
      return request_cut_ ? status::answered : status::no_answer;
    const auto code = parser_.head().status;
    if (code >= 500)
      client_->note_cause(parser_.head());
    if (code >= 200)
      break;
    if (parser_.head().is_websocket && client_->request().is_websocket &&
        !client_->response_begun()) {
      websocket_ = client_->begin_upgrade(parser_.head());
      break;
    }
    if (code < 100 || code == 101)
      return status::no_answer;
    parser_.reset(client_->request().method == "HEAD");
  }
  has_head_ = true;
  if (!client_->response_begun())
    client_->begin_response(parser_.head());
  return status::running;
}

relay::status http1_relay::read_body(time_point now) {
  if (client_->response_ended())
    return status::answered; // The client is gone or already answered.
  give_up_at_ = never;
  if (!client_->has_room())
    return status::running;
  piece_.clear();
  const auto [state, consumed] = parser_.read_body(backend_->input(), piece_);
  backend_->consume(consumed);
  client_->continue_response(piece_);

  const auto closed_cleanly = backend_->input_ended() && !backend_->input_broke();
  response_complete_ =
      state == parse_status::complete || (closed_cleanly && parser_.ends_at_close());
  if (response_complete_) {
    client_->end_response(parser_.trailers());
    return status::answered;
  }
  if (!piece_.empty())
    last_heard_ = now;
  if (client_->client_left())
    give_up_at_ = last_heard_ + silent_stream_grace;
  if (state == parse_status::incomplete && !backend_->input_ended() && now < give_up_at_)
    return status::running;
  if (!client_->client_left() && !client_->request_failed())
    client_->count_as_failed();
  client_->cut_off();
  return status::answered;
}

/// Copies a WebSocket's bytes in both directions, without parsing its frames.
relay::status http1_relay::pass_frames(time_point now) {
  if (client_->response_ended())
    return status::answered;
  if (backend_->unsent() < body_window) {
    backend_->output() += websocket_->input();
    websocket_->consume(websocket_->input().size());
    backend_->flush();
  }
  if (client_->has_room()) {
    client_->continue_response(backend_->input());
    backend_->consume(backend_->input().size());
  }
  // While the worker takes nothing we do not read, so no event would tell that the client is gone.
  const auto is_blocked = !websocket_->input().empty();
  look_at_ = is_blocked ? now + silent_stream_grace : never;
  if (client_->client_left() || (is_blocked && websocket_->peer_has_closed())) {
    give_up_at_ = std::min(give_up_at_, now + silent_stream_grace);
    if (websocket_->input().empty() && backend_->unsent() == 0 &&
        !std::exchange(request_cut_, true))
      backend_->end_output();
  }
  if (now < give_up_at_ && (!backend_->input_ended() || !backend_->input().empty()))
    return status::running;
  client_->end_response({});
  return status::answered;
}

} // namespace troupe::net
