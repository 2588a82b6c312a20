#pragma once

#include "base/failure.hpp"
#include "net/blocking/client.hpp"

namespace troupe::net {

/// The client's end of a WebSocket that carries binary messages. It fails as a `byte_stream` does.
class websocket {
public:
  using refusal_reader = std::function<error(int status, std::string_view body)>;

  /// Sends the request's target and headers. If the server declines, it throws what `refusal_of`
  /// makes of the answer.
  websocket(std::unique_ptr<byte_stream> connection, const std::string& host,
            const client_request& request, const refusal_reader& refusal_of);
  websocket(const websocket&) = delete;
  websocket& operator=(const websocket&) = delete;
  ~websocket();

  /// Nothing once the peer has closed.
  [[nodiscard]] std::optional<std::string> receive();
  void send(std::string_view message);

  /// As `byte_stream::has_input`, but also sees a message that Beast has read ahead.
  [[nodiscard]] bool has_input(duration max_wait);

  [[nodiscard]] byte_stream& connection() const;

private:
  struct state;
  std::unique_ptr<state> state_;
};

} // namespace troupe::net
