#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

struct ssl_st;

namespace troupe::net {

class server_identity;

/// The server's side of TLS on a socket that does not block. The first read shakes hands.
class tls_session {
public:
  enum class status : std::uint8_t { moved, needs_input, needs_room, closed, broken };

  struct step {
    status is = status::moved;
    std::size_t bytes = 0;
  };

  tls_session(server_identity& identity, int socket);

  [[nodiscard]] step read(std::span<char> into);
  /// After `needs_room`, the next call must begin with the same bytes.
  [[nodiscard]] step write(std::string_view bytes);
  void end_output();

private:
  [[nodiscard]] step outcome(int result, std::size_t bytes) const;

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> session_;
};

} // namespace troupe::net
