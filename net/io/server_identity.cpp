#include "net/io/server_identity.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/files.hpp"
#include "net/io/tls_identity.hpp"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

namespace troupe::net {

namespace {

constexpr duration look_interval = 1s;

int choose_protocol(SSL*, const unsigned char** chosen, unsigned char* size,
                    const unsigned char* offered, unsigned offered_size, void*) {
  constexpr std::string_view ours = "\x02h2\x08http/1.1";
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it only points into our list.
  const auto result = SSL_select_next_proto(const_cast<unsigned char**>(chosen), size,
                                            reinterpret_cast<const unsigned char*>(ours.data()),
                                            ours.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

std::shared_ptr<SSL_CTX> make_context(bool offers_http2) {
  std::shared_ptr<SSL_CTX> made{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  auto* const context = made.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_cipher_list(context, "ECDHE+AESGCM:ECDHE+CHACHA20");
  // A close without close_notify is accepted, since HTTP's own framing shows a truncation.
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS | SSL_MODE_ENABLE_PARTIAL_WRITE |
                                SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  // Tickets resume sessions without a cache on our side.
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  if (offers_http2)
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);
  return made;
}

bool covers(SSL_CTX* context, std::string_view host) {
  return !host.empty() && X509_check_host(SSL_CTX_get0_certificate(context), host.data(),
                                          host.size(), 0, nullptr) == 1;
}

bool has_expired(SSL_CTX* context) {
  return X509_cmp_current_time(X509_get0_notAfter(SSL_CTX_get0_certificate(context))) < 0;
}

wall_time wall_time_of(const ASN1_TIME* time) {
  std::tm parts{};
  ASN1_TIME_to_tm(time, &parts);
  return wall_time{timegm(&parts) * 1s};
}

} // namespace

server_identity::server_identity(bool offers_http2)
    : offers_http2_{offers_http2}, first_context_{make_context(offers_http2)} {
  const auto on_hello = [](SSL* session, int*, void* identity) -> int {
    auto& self = *static_cast<server_identity*>(identity);
    const auto* host = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
    const std::scoped_lock lock{self.mutex_};
    if (self.certificates_.empty())
      return SSL_TLSEXT_ERR_ALERT_FATAL;
    const auto* found = self.find(host != nullptr ? host : "");
    SSL_set_SSL_CTX(session,
                    (found != nullptr ? *found : self.certificates_.front()).context.get());
    return SSL_TLSEXT_ERR_OK;
  };
  SSL_CTX_callback_ctrl(first_context(), SSL_CTRL_SET_TLSEXT_SERVERNAME_CB,
                        reinterpret_cast<void (*)()>(+on_hello));
  SSL_CTX_set_tlsext_servername_arg(first_context(), this);
}

void server_identity::add(const certificate_files& files) {
  certificate added{files};
  load_if_changed(added);
  const std::scoped_lock lock{mutex_};
  std::erase_if(certificates_, [&](const auto& one) { return one.files.chain == files.chain; });
  certificates_.push_back(std::move(added));
}

std::optional<server_identity::coverage> server_identity::coverage_of(std::string_view host) {
  const std::scoped_lock lock{mutex_};
  const auto* found = find(host);
  if (found == nullptr)
    return std::nullopt;
  const auto* leaf = SSL_CTX_get0_certificate(found->context.get());
  return coverage{found->files.chain, wall_time_of(X509_get0_notBefore(leaf)),
                  wall_time_of(X509_get0_notAfter(leaf))};
}

const server_identity::certificate* server_identity::find(std::string_view host) {
  const auto is_for_host = [&](const certificate& one) { return covers(one.context.get(), host); };
  const auto is_good = [&](const certificate& one) {
    return is_for_host(one) && !has_expired(one.context.get());
  };
  auto found = std::ranges::find_if(certificates_, is_good);
  if (found != certificates_.end()) {
    refresh(*found);
    if (is_good(*found))
      return &*found;
  }
  for (auto& one : certificates_) // A file that was replaced may be good for the host now.
    refresh(one);
  found = std::ranges::find_if(certificates_, is_good);
  if (found == certificates_.end()) // With an expired one, the client's error names the cause.
    found = std::ranges::find_if(certificates_, is_for_host);
  return found != certificates_.end() ? &*found : nullptr;
}

void server_identity::refresh(certificate& one) const {
  const auto now = steady_clock::now();
  if (now < one.next_look)
    return;
  one.next_look = now + look_interval;
  try {
    load_if_changed(one);
    one.error_text.clear();
  } catch (const std::exception& thrown) {
    if (std::exchange(one.error_text, thrown.what()) != thrown.what())
      spdlog::warn("keeping the last good certificate: {}", one.error_text);
  }
}

void server_identity::load_if_changed(certificate& one) const {
  const auto chain = read_file(one.files.chain);
  const auto key = read_file(one.files.key);
  auto digest = sha256{}.add_parts({chain, key}).hex();
  if (digest == one.digest)
    return;
  auto context = make_context(offers_http2_);
  try {
    use_identity(context.get(), chain, key);
  } catch (const error& problem) {
    throw error{problem.code(), "cannot use " + one.files.chain.string() + " with " +
                                    one.files.key.string() + ": " + problem.what()};
  }
  if (one.context)
    spdlog::info("reloaded the certificate {}", one.files.chain.string());
  one.context = std::move(context);
  one.digest = std::move(digest);
}

} // namespace troupe::net
