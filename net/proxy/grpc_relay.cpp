#include "net/proxy/grpc_relay.hpp"

#include "base/text.hpp"
#include "net/http/http2.hpp"
#include "net/http/parser.hpp"

#include <array>

namespace troupe::net {

/// Our end of an HTTP/2 connection to a worker, and what has come for its one stream.
class grpc_session {
public:
  static constexpr std::size_t max_head_bytes = 262'144;
  static constexpr std::uint32_t window = 4 * body_window;

  grpc_session() : http2{http2_session::side::client, set_callbacks, this} {
    const std::array settings{nghttp2_settings_entry{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                              nghttp2_settings_entry{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window}};
    nghttp2_submit_settings(http2.get(), NGHTTP2_FLAG_NONE, settings.data(), settings.size());
    nghttp2_session_set_local_window_size(http2.get(), NGHTTP2_FLAG_NONE, 0, window);
  }

  /// `head` is a request line and headers in HTTP/1.
  void open(std::string_view head) {
    const auto line = split(head.substr(0, head.find('\r')), ' ');
    const auto headers = head.substr(head.find('\n') + 1);
    http2_fields fields;
    fields.add(":method", line.at(0));
    fields.add(":scheme", "http");
    fields.add(":path", line.at(1));
    for_each_header(headers, [&](std::string_view name, std::string_view value) {
      if (name == "Host")
        fields.add(":authority", value);
    });
    for_each_header(headers, [&](std::string_view name, std::string_view value) {
      if (!is_hop_by_hop(name))
        fields.add(name, value);
    });
    fields.add("te", "trailers");
    request.reset();
    response.reset();
    data.clear();
    trailers.clear();
    has_head = is_complete = is_closed = false;
    const auto body = request.provider();
    stream =
        nghttp2_submit_request(http2.get(), nullptr, fields.data(), fields.size(), &body, this);
    is_closed = stream < 0;
  }

  http2_session http2;
  std::int32_t stream = 0;
  http2_body request;
  http2_head response;
  std::string data; ///< The window bounds it.
  std::string trailers;
  bool has_head = false;
  bool is_complete = false;
  bool is_closed = false;

private:
  static grpc_session& self(void* owner) { return *static_cast<grpc_session*>(owner); }

  bool take_field(std::string_view name, std::string_view value) {
    if (!has_head)
      return response.add(name, value, max_head_bytes);
    if (!is_hop_by_hop(name))
      append_header(trailers, name, value);
    return trailers.size() <= max_head_bytes;
  }

  void take_frame(const nghttp2_frame_hd& frame) {
    if (frame.type != NGHTTP2_HEADERS && frame.type != NGHTTP2_DATA)
      return;
    is_complete = (frame.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (has_head)
      return;
    response.finish(!is_complete);
    has_head = response.head().status >= 200;
    if (!has_head)
      response.reset();
  }

  static void set_callbacks(nghttp2_session_callbacks* all) {
    nghttp2_session_callbacks_set_on_header_callback(
        all,
        [](nghttp2_session*, const nghttp2_frame*, const std::uint8_t* name, std::size_t name_size,
           const std::uint8_t* value, std::size_t value_size, std::uint8_t, void* owner) -> int {
          return self(owner).take_field(text_of(name, name_size), text_of(value, value_size))
                     ? 0
                     : NGHTTP2_ERR_CALLBACK_FAILURE;
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        all, [](nghttp2_session*, const nghttp2_frame* frame, void* owner) {
          self(owner).take_frame(frame->hd);
          return 0;
        });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        all, [](nghttp2_session*, std::uint8_t, std::int32_t, const std::uint8_t* bytes,
                std::size_t size, void* owner) {
          self(owner).data += text_of(bytes, size);
          return 0;
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        all, [](nghttp2_session*, std::int32_t, std::uint32_t, void* owner) {
          self(owner).is_closed = true;
          return 0;
        });
  }
};

void grpc_relay::start(incoming_call& client, backend_connection backend) {
  client_ = &client;
  backend_ = std::move(backend.socket);
  session_ = backend.http2 ? std::move(backend.http2) : std::make_shared<grpc_session>();
  sent_before_ = backend_->bytes_sent();
  has_head_ = request_queued_ = false;
  // The body stays with the client until the head is written, in case it must go elsewhere.
  session_->open(std::exchange(backend_->output(), {}));
  (void)session_->http2.send(backend_->output(), body_window);
}

relay::status grpc_relay::advance(time_point now) {
  if (backend_->unsent() > 0 || backend_->write_error() != 0)
    if (const auto early = status_before_sending())
      return *early;
  // Closing the connection cancels the call, as gRPC's clients expect.
  if (client_->response_ended() || client_->request_failed())
    return status::answered;
  auto& session = *session_;
  auto is_usable = session.http2.receive(backend_->input());
  backend_->consume(backend_->input().size());
  send_request();
  const auto state = pass_response(now);
  is_usable = is_usable && session.http2.send(backend_->output(), body_window);
  send_request(); // The frames have made room.
  backend_->flush();
  if (state != status::running || session.is_complete)
    return state;
  if (is_usable && !session.is_closed && !session.http2.has_ended() && !backend_->input_ended()) {
    backend_->read_more(body_window);
    return status::running;
  }
  if (!has_head_)
    return status::no_answer;
  client_->count_as_failed();
  client_->cut_off();
  return status::answered;
}

void grpc_relay::send_request() {
  auto& body = session_->request;
  if (request_queued_ || body.unsent() >= body_window)
    return;
  client_->read_body();
  body.append(std::exchange(client_->body(), {}));
  request_queued_ = client_->body_complete();
  if (request_queued_)
    body.end();
  nghttp2_session_resume_data(session_->http2.get(), session_->stream);
}

relay::status grpc_relay::pass_response(time_point now) {
  auto& session = *session_;
  if (!session.has_head || client_->response_ended())
    return status::running;
  if (!std::exchange(has_head_, true)) {
    last_heard_ = now;
    client_->begin_response(session.response.head());
  }
  if (!session.data.empty() && client_->has_room()) {
    last_heard_ = now;
    client_->continue_response(session.data);
    nghttp2_session_consume(session.http2.get(), session.stream, session.data.size());
    session.data.clear();
  }
  if (!session.is_complete || !session.data.empty())
    return status::running;
  auto code = session.response.head().find("grpc-status");
  for_each_header(session.trailers, [&](std::string_view name, std::string_view value) {
    code = name == "grpc-status" ? value : code;
  });
  // UNKNOWN, INTERNAL, UNAVAILABLE and DATA_LOSS are the server's failures, as 5xx is in HTTP.
  if (is_any_of(code, {"2", "13", "14", "15"}))
    client_->count_as_failed(
        std::string{"the function ended the call with gRPC status "}.append(code));
  client_->end_response(session.trailers);
  return status::answered;
}

std::optional<backend_connection> grpc_relay::finish() {
  auto backend = std::exchange(backend_, std::nullopt);
  auto session = std::exchange(session_, nullptr);
  if (!backend || !session->is_complete || !session->is_closed || !session->data.empty() ||
      nghttp2_session_check_request_allowed(session->http2.get()) == 0 ||
      backend->write_error() != 0 || backend->input_ended() || backend->is_reading())
    return std::nullopt;
  return backend_connection{std::move(*backend), std::move(session)};
}

} // namespace troupe::net
