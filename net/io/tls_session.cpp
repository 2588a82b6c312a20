#include "net/io/tls_session.hpp"

#include "base/failure.hpp"
#include "net/io/server_identity.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace troupe::net {

tls_session::tls_session(server_identity& identity, int socket)
    : session_{SSL_new(identity.first_context()), SSL_free} {
  if (!session_ || SSL_set_fd(session_.get(), socket) != 1)
    throw error{errc::unavailable, "there is no memory for a TLS session"};
  SSL_set_accept_state(session_.get());
}

tls_session::step tls_session::read(std::span<char> into) {
  std::size_t bytes = 0;
  ERR_clear_error();
  const auto result = SSL_read_ex(session_.get(), into.data(), into.size(), &bytes);
  return outcome(result, bytes);
}

tls_session::step tls_session::write(std::string_view bytes) {
  std::size_t written = 0;
  ERR_clear_error();
  const auto result = SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &written);
  return outcome(result, written);
}

void tls_session::end_output() {
  ERR_clear_error();
  SSL_shutdown(session_.get());
}

tls_session::step tls_session::outcome(int result, std::size_t bytes) const {
  switch (SSL_get_error(session_.get(), result)) {
  case SSL_ERROR_NONE:
    return {status::moved, bytes};
  case SSL_ERROR_WANT_READ:
    return {status::needs_input};
  case SSL_ERROR_WANT_WRITE:
    return {status::needs_room};
  case SSL_ERROR_ZERO_RETURN:
    return {status::closed};
  default:
    return {status::broken};
  }
}

} // namespace troupe::net
