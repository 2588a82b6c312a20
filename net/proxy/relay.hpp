#pragma once

#include "net/io/channel.hpp"
#include "net/proxy/incoming_call.hpp"

namespace troupe::net {

class grpc_session;

/// A connection to a worker, or to the management API.
struct backend_connection {
  channel socket;
  std::shared_ptr<grpc_session> http2 = {}; ///< Null for HTTP/1, and until the first call.
};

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

  relay(const relay&) = delete;
  relay& operator=(const relay&) = delete;

  /// The socket's output holds the request's head in HTTP/1, up to but without its framing.
  virtual void start(incoming_call& client, backend_connection backend) = 0;

  [[nodiscard]] virtual status advance(time_point now) = 0;

  /// Ends the relay, and hands over its connection if that can be reused.
  virtual std::optional<backend_connection> finish() = 0;

  /// When to call `advance` again even if nothing happens.
  [[nodiscard]] virtual time_point deadline() const { return never; }
  [[nodiscard]] virtual bool is_websocket() const { return false; }

  /// After `no_answer`: whether the backend may just speak only the other version of HTTP.
  [[nodiscard]] virtual bool may_be_in_wrong_protocol() const = 0;

  /// When the backend last sent something.
  [[nodiscard]] time_point last_heard() const { return last_heard_; }

  /// While `connecting`: whether the write waits for the worker, and not for our loop's next turn.
  [[nodiscard]] bool waits_for_worker() const { return backend_->awaits_room(); }
  [[nodiscard]] int connect_error() const { return backend_->write_error(); }
  [[nodiscard]] bool has_answer() const { return has_head_; }

protected:
  relay() = default;
  ~relay() = default;

  /// Nothing once some of the request has been written.
  [[nodiscard]] std::optional<status> status_before_sending() {
    backend_->flush();
    if (backend_->bytes_sent() != sent_before_)
      return std::nullopt;
    return backend_->write_error() != 0 ? status::not_sent : status::connecting;
  }

  incoming_call* client_ = nullptr;
  std::optional<channel> backend_;
  std::uint64_t sent_before_ = 0; ///< By earlier requests on the same connection.
  time_point last_heard_;
  bool has_head_ = false;
};

} // namespace troupe::net
