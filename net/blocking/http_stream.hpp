#pragma once

#include "base/failure.hpp"
#include "net/blocking/byte_stream.hpp"
#include "net/http/parser.hpp"

namespace troupe::net {

/// The server's end of a connection, for code that has a thread to itself. Every failure of the
/// connection, and passing the deadline, throws `errc::unavailable`.
class http_stream {
public:
  explicit http_stream(file_descriptor socket, time_point deadline = never);

  void set_limit(wait_limit limit) { socket_.set_limit(std::move(limit)); }

  const message_head& read_head();
  [[nodiscard]] const message_head& head() const { return parser_.head(); }

  /// Appends the next piece of the request's body. Returns false once the body had ended.
  [[nodiscard]] bool read_some(std::string& body);

  /// Throws `errc::too_large` beyond `limit`.
  [[nodiscard]] std::string read_body(std::size_t limit);

  void write(std::string_view bytes) { socket_.write(bytes); }

  /// Waits up to `max_wait` for the client to close, and says whether it has.
  [[nodiscard]] bool peer_closed(duration max_wait = 0s) const {
    return socket_.peer_closed(max_wait);
  }

private:
  /// Throws if the client has closed.
  void receive();

  socket_stream socket_;
  http_parser parser_;
  std::string input_;
  bool body_ended_ = false;
};

/// The whole body of an `http_stream` or an `http_response`.
template <class Message>
[[nodiscard]] std::string read_whole_body(Message& message, std::size_t limit) {
  std::string body;
  while (message.head().content_length.value_or(body.size()) <= limit)
    if (!message.read_some(body))
      return body;
  throw error{errc::too_large, "the body exceeds " + std::to_string(limit) + " bytes"};
}

} // namespace troupe::net
