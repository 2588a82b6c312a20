#pragma once

#include "messages/time.hpp"

#include <filesystem>
#include <memory>
#include <mutex>
#include <span>

struct ssl_ctx_st;
struct ssl_st;

namespace troupe::net {

/// A listener's certificate and key, which follow their files. Safe to use from several threads.
class server_identity {
public:
  /// Throws, naming the file, if they cannot be used.
  server_identity(std::filesystem::path certificate, std::filesystem::path key);

  /// May read the files.
  [[nodiscard]] std::shared_ptr<ssl_ctx_st> current();

private:
  void load_if_changed();

  std::filesystem::path certificate_file_;
  std::filesystem::path key_file_;
  std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> context_;
  std::string digest_; ///< Of the files that `context_` is made from.
  std::string complaint_;
  time_point next_look_;
};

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
