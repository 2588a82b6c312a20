#include "net/io/tls_identity.hpp"

#include "base/failure.hpp"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>

#include <memory>
#include <vector>

namespace troupe::net {

namespace {

template <class T>
using owned = std::unique_ptr<T, void (*)(T*)>;

std::string last_error() {
  const auto* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason != nullptr ? reason : "no reason is given";
}

owned<BIO> reader_of(const std::string& text) {
  return {BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free_all};
}

std::vector<owned<X509>> read_certificates(const std::string& pem) {
  std::vector<owned<X509>> all;
  const auto source = reader_of(pem);
  while (auto* next = PEM_read_bio_X509(source.get(), nullptr, nullptr, nullptr))
    all.emplace_back(next, X509_free);
  ERR_clear_error();
  if (all.empty())
    throw error{errc::bad_request, "the certificate is not a certificate in PEM form"};
  return all;
}

} // namespace

void use_identity(SSL_CTX* context, const std::string& certificate, const std::string& key) {
  const auto chain = read_certificates(certificate);
  if (SSL_CTX_use_certificate(context, chain.front().get()) != 1)
    throw error{errc::bad_request, "the certificate is refused: " + last_error()};
  for (std::size_t i = 1; i < chain.size(); ++i)
    SSL_CTX_add1_chain_cert(context, chain[i].get());
  const auto no_passphrase = [](char*, int, int, void*) { return -1; };
  const owned<EVP_PKEY> read{
      PEM_read_bio_PrivateKey(reader_of(key).get(), nullptr, no_passphrase, nullptr),
      EVP_PKEY_free};
  if (!read)
    throw error{errc::bad_request, "the key is not a key in PEM form, without a passphrase"};
  if (SSL_CTX_use_PrivateKey(context, read.get()) != 1 || SSL_CTX_check_private_key(context) != 1)
    throw error{errc::bad_request, "the key does not fit its certificate: " + last_error()};
}

} // namespace troupe::net
