#include "net/io/tls_session.hpp"

#include "messages/digest.hpp"
#include "messages/failure.hpp"
#include "net/blocking/tls.hpp"
#include "net/io/files.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <spdlog/spdlog.h>

#include <utility>

namespace troupe::net {

namespace {

constexpr duration look_interval = 1s;

std::shared_ptr<SSL_CTX> make_context(const std::string& certificate, const std::string& key) {
  std::shared_ptr<SSL_CTX> made{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  auto* const context = made.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // HTTP's own framing tells whether something is missing.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // Tickets resume sessions with no memory of ours.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  use_identity(context, certificate, key, "the");
  return made;
}

} // namespace

server_identity::server_identity(std::filesystem::path certificate, std::filesystem::path key)
    : certificate_file_{std::move(certificate)}, key_file_{std::move(key)} {
  load_if_changed();
}

void server_identity::load_if_changed() {
  const auto certificate = read_file(certificate_file_);
  const auto key = read_file(key_file_);
  auto digest = sha256{}.add_parts({certificate, key}).hex();
  if (digest == digest_)
    return;
  try {
    context_ = make_context(certificate, key);
  } catch (const error& problem) {
    throw error{problem.code(), "cannot use " + certificate_file_.string() + " with " +
                                    key_file_.string() + ": " + problem.what()};
  }
  if (!digest_.empty())
    spdlog::info("reloaded the certificate {}", certificate_file_.string());
  digest_ = std::move(digest);
}

std::shared_ptr<ssl_ctx_st> server_identity::current() {
  const std::scoped_lock lock{mutex_};
  if (const auto now = steady_clock::now(); now >= next_look_) {
    next_look_ = now + look_interval;
    try {
      load_if_changed();
      complaint_.clear();
    } catch (const std::exception& thrown) {
      if (std::exchange(complaint_, thrown.what()) != thrown.what())
        spdlog::warn("keeping the last good certificate: {}", complaint_);
    }
  }
  return context_;
}

tls_session::tls_session(server_identity& identity, int socket)
    : session_{SSL_new(identity.current().get()), SSL_free} {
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
