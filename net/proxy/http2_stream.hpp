#pragma once

#include "net/http/http2.hpp"
#include "net/proxy/request_handler.hpp"

namespace troupe::net {

class http2_connection;

/// One request over HTTP/2. One object serves many in turn, so that its buffers are reused.
class http2_stream final : public http_call, private io_handler {
public:
  explicit http2_stream(thread_context& context);

  // What the connection has read. These only take note, since they run inside nghttp2.

  void begin(http2_connection& home, std::int32_t id, time_point now);
  void take_field(std::string_view name, std::string_view value);
  void take_head(bool has_body);
  void take_data(std::string_view bytes) { arrived_ += bytes; }
  void take_end() { has_all_arrived_ = true; }
  /// Nothing more can be sent or received.
  void take_close() { is_closed_ = true; }

  /// Returns false once the stream and its call have both ended.
  [[nodiscard]] bool advance(time_point now);

  [[nodiscard]] std::int32_t id() const { return id_; }
  [[nodiscard]] std::size_t head_bytes() const { return request_head_.size(); }
  [[nodiscard]] bool has_unsent() const { return response_body_.unsent() > 0; }

  bool is_due = false; ///< It is on its connection's list of streams to advance.

private:
  void read(time_point now) override;
  void pump(time_point now) override;
  void invite_body() override;
  void read_body() override;

  [[nodiscard]] bool is_grpc() const override;
  [[nodiscard]] bool client_left() const override { return is_closed_; }
  [[nodiscard]] bool client_left_unread() const override { return is_closed_; }
  [[nodiscard]] bool waits_for_client() const override { return !has_room() || awaits_body(); }
  [[nodiscard]] bool has_room() const override { return response_body_.unsent() < body_window; }

  void begin_response(const message_head& response) override { begin_own_response(response, {}); }
  void begin_own_response(const message_head& response, std::string_view own_headers) override;
  void continue_response(std::string_view bytes) override;
  void end_response(std::string_view trailers) override;
  void cut_off() override;
  void wake() override;

  [[nodiscard]] bool awaits_body() const;
  [[nodiscard]] nghttp2_session* session() const;
  void send_reset(std::uint32_t code);

  http2_connection* home_ = nullptr; ///< Null between two requests.
  std::int32_t id_ = 0;
  http2_head request_head_;
  std::string arrived_; ///< The client gets its window back as this moves on to `body`.
  http2_body response_body_;
  std::string lines_;
  http2_fields fields_;
  bool is_head_too_large_ = false;
  bool has_all_arrived_ = false;
  bool is_closed_ = false;
  bool is_to_reset_ = false; ///< Once what the client may still have has been sent.
  wake_timer timer_;
  request_handler handler_; ///< Last, since a call that is cut reports on the request.
};

} // namespace troupe::net
