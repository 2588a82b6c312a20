#pragma once

#include "net/proxy/exchange.hpp"

namespace troupe::net {

/// Carries one request over one backend connection, and its response back. Both bodies move at
/// once, each no faster than its receiver takes it.
class relay {
public:
  enum class status : std::uint8_t {
    connecting, ///< No byte is written yet, so the request may still go elsewhere.
    running,
    // The rest are final.
    not_sent,  ///< See `connect_error`.
    answered,  ///< The backend has answered, though the client may not have got it all.
    no_answer, ///< The connection ended, or carried nonsense, before a response.
  };

  relay();

  /// `backend`'s output holds the request's head, up to but without its framing.
  void start(exchange& client, channel backend);

  [[nodiscard]] status advance(time_point now);

  /// When to call `advance` again even if nothing happens.
  [[nodiscard]] time_point deadline() const { return std::min(give_up_at_, look_at_); }

  /// When the backend last sent something.
  [[nodiscard]] time_point last_heard() const { return last_heard_; }

  /// While it is `connecting`: whether that is for the worker, and not for our loop's next turn.
  [[nodiscard]] bool waits_for_worker() const { return backend_->awaits_room(); }
  [[nodiscard]] int connect_error() const { return backend_->write_error(); }
  [[nodiscard]] bool has_answer() const { return has_head_; }

  [[nodiscard]] bool is_websocket() const { return websocket_ != nullptr; }

  /// Ends the relay, and hands over its connection if that is fit for another request.
  std::optional<channel> finish();

private:
  void queue_body();
  void send_request();
  status read_head();
  status read_body(time_point now);
  status pass_frames(time_point now);

  exchange* client_ = nullptr;
  std::optional<channel> backend_;
  channel* websocket_ = nullptr; ///< The client's socket, after an upgrade.
  http_parser parser_;
  std::string piece_;
  std::size_t queued_ = 0;        ///< Bytes of the client's body that we copied but may need again.
  std::uint64_t sent_before_ = 0; ///< By earlier requests on the same connection.
  std::uint64_t heard_ = 0;
  time_point last_heard_;
  time_point give_up_at_ = never;
  time_point look_at_ = never;
  bool chunks_request_ = false;
  bool request_queued_ = false;
  bool request_cut_ = false;
  bool has_head_ = false;
  bool response_complete_ = false;
};

} // namespace troupe::net
