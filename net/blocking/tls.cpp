#include "net/blocking/tls.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <array>

namespace troupe::net {

namespace {

template <class T>
using owned = std::unique_ptr<T, void (*)(T*)>;

std::string last_error() {
  const auto* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "the connection closed";
}

owned<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

std::vector<owned<X509>> read_certificates(const std::string& pem, const std::string& role) {
  std::vector<owned<X509>> all;
  const auto source = reader_of(pem);
  while (auto* next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr))
    all.emplace_back(next, X509_free);
  ERR_clear_error();
  if (all.empty())
    throw error{errc::bad_request, role + " is not a certificate in PEM form"};
  return all;
}

/// OpenSSL works on memory, and we move its bytes, so that all waiting stays in the stream below.
class tls_stream final : public byte_stream {
public:
  tls_stream(SSL_CTX* context, std::unique_ptr<byte_stream> plain, const std::string& name)
      : plain_{std::move(plain)}, session_{SSL_new(context), SSL_free} {
    auto* const ssl = session_.get();
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), name.c_str()) != 1) {
      SSL_set1_host(ssl, name.c_str());
      SSL_set_tlsext_host_name(ssl, name.c_str());
    }
    ERR_clear_error();
    for (int result = SSL_connect(ssl); result != 1; result = SSL_connect(ssl)) {
      if (const auto verdict = SSL_get_verify_result(ssl);
          verdict != X509_V_OK && SSL_get_verify_mode(ssl) != SSL_VERIFY_NONE)
        throw error{errc::forbidden, "its certificate is not trusted for " + name + ": " +
                                         X509_verify_cert_error_string(verdict)};
      if (!wants_input(result) || !take_in())
        throw error{errc::unavailable, "the TLS handshake failed: " + last_error()};
    }
    send_out();
  }

  std::size_t read(std::span<char> into) override {
    std::size_t got = 0;
    ERR_clear_error();
    while (SSL_read_ex(session_.get(), into.data(), into.size(), &got) != 1) {
      if (SSL_get_error(session_.get(), 0) == SSL_ERROR_ZERO_RETURN)
        return 0;
      if (!wants_input(0))
        throw error{errc::unavailable, "TLS: " + last_error()};
      if (!take_in())
        return 0; // HTTP's own framing tells whether something is missing.
    }
    return got;
  }

  void write(std::string_view bytes) override {
    std::size_t written = 0;
    ERR_clear_error();
    if (SSL_write_ex(session_.get(), bytes.data(), bytes.size(), &written) != 1)
      throw error{errc::unavailable, "TLS: " + last_error()};
    send_out();
  }

  bool has_input(duration patience) override {
    // Records may hold no data, as session tickets do.
    for (const auto until = steady_clock::now() + patience;;) {
      char first = 0;
      ERR_clear_error();
      if (const int result = SSL_peek(session_.get(), &first, 1);
          result > 0 || !wants_input(result))
        return true;
      if (!plain_->has_input(until - steady_clock::now()))
        return false;
      if (!take_in())
        return true;
    }
  }

  bool peer_closed(duration patience) override { return plain_->peer_closed(patience); }
  void set_limit(wait_limit limit) override { plain_->set_limit(std::move(limit)); }

private:
  using buffer = std::array<char, 16'384 + 512>;

  [[nodiscard]] bool wants_input(int result) const {
    return SSL_get_error(session_.get(), result) == SSL_ERROR_WANT_READ;
  }

  void send_out() {
    buffer piece;
    for (std::size_t got = 0;
         BIO_read_ex(SSL_get_wbio(session_.get()), piece.data(), piece.size(), &got) == 1;)
      plain_->write({piece.data(), got});
  }

  [[nodiscard]] bool take_in() {
    send_out();
    buffer piece;
    const auto got = plain_->read(piece);
    BIO_write(SSL_get_rbio(session_.get()), piece.data(), static_cast<int>(got));
    return got > 0;
  }

  std::unique_ptr<byte_stream> plain_;
  owned<SSL> session_;
};

} // namespace

void use_identity(SSL_CTX* context, const std::string& certificate, const std::string& key,
                  const std::string& whose) {
  const auto chain = read_certificates(certificate, whose + " certificate");
  if (SSL_CTX_use_certificate(context, chain.front().get()) != 1)
    throw error{errc::bad_request, whose + " certificate is refused: " + last_error()};
  for (std::size_t i = 1; i < chain.size(); ++i)
    SSL_CTX_add1_chain_cert(context, chain[i].get());
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  const owned<EVP_PKEY> read{
      PEM_read_bio_PrivateKey(reader_of(key).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free};
  if (!read)
    throw error{errc::bad_request, whose + " key is not a key in PEM form, without a passphrase"};
  if (SSL_CTX_use_PrivateKey(context, read.get()) != 1 || SSL_CTX_check_private_key(context) != 1)
    throw error{errc::bad_request, whose + " key does not fit its certificate: " + last_error()};
}

tls_client::tls_client(const tls_options& options)
    : context_{SSL_CTX_new(TLS_client_method()), SSL_CTX_free} {
  auto* const context = context_.get();
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_verify(context, options.skips_verification ? SSL_VERIFY_NONE : SSL_VERIFY_PEER,
                     nullptr);
  // As for kubectl, an authority that is named is trusted even if it is not a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  if (options.authorities.empty())
    SSL_CTX_set_default_verify_paths(context);
  else
    for (const auto& one : read_certificates(options.authorities, "the certificate authority"))
      X509_STORE_add_cert(SSL_CTX_get_cert_store(context), one.get());
  if (!options.certificate.empty())
    use_identity(context, options.certificate, options.key, "the client");
}

std::unique_ptr<byte_stream> tls_client::secure(std::unique_ptr<byte_stream> plain,
                                                const std::string& name) const {
  return std::make_unique<tls_stream>(context_.get(), std::move(plain), name);
}

} // namespace troupe::net
