#pragma once

#include "net/http/parser.hpp"
#include "net/io/channel.hpp"
#include "net/proxy/http_call.hpp"

namespace troupe::net {

/// One request over HTTP/1: reading it, and framing whatever answers it.
/// One object serves many requests in turn, so that its buffers are reused.
class exchange final : public http_call {
public:
  exchange(const client_limits& limits, const router_settings& router);

  /// `client` has input, and outlives this request.
  void begin(channel& client, time_point now, bool is_admin);

  void read(time_point now) override;
  void pump(time_point now) override;
  void invite_body() override;
  void read_body() override;

  [[nodiscard]] bool client_left() const override { return client_->input_ended(); }
  [[nodiscard]] bool client_left_unread() const override {
    return client_left() || (!body_complete() && client_->peer_has_closed());
  }
  [[nodiscard]] bool waits_for_client() const override;
  [[nodiscard]] bool has_room() const override { return client_->unsent() < body_window; }

  void begin_response(const message_head& response) override { begin_own_response(response, {}); }
  void continue_response(std::string_view bytes) override;
  void end_response(std::string_view trailers) override;
  [[nodiscard]] channel* begin_upgrade(const message_head& response) override;
  void cut_off() override;
  void close_afterwards() override { keep_alive_ = false; }

  /// The response is written, and the connection is ready for the next request or for closing.
  [[nodiscard]] bool finished() const;
  [[nodiscard]] bool keeps_connection() const { return keep_alive_ && body_complete(); }
  /// Closing gently would not help the client, or would hide that its response is cut off.
  [[nodiscard]] bool needs_reset() const { return needs_reset_; }

private:
  enum class framing : std::uint8_t { sized, chunked, until_close };

  void read_head();
  void begin_own_response(const message_head& response, std::string_view own_headers) override;
  void begin_head(const message_head& response);

  channel* client_ = nullptr;
  http_parser parser_;
  framing framing_ = framing::sized;
  bool keep_alive_ = true;
  bool needs_reset_ = false;
};

} // namespace troupe::net
