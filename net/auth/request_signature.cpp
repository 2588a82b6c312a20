#include "net/auth/request_signature.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "net/blocking/http_stream.hpp"

#include <openssl/evp.h>

namespace troupe::net {

namespace {

constexpr const char* digest_header = "X-Troupe-Digest";
constexpr const char* signature_header = "X-Troupe-Signature";
constexpr std::size_t key_bytes = 32;
constexpr std::size_t signature_bytes = 64;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* room_in(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> new_context() {
  return {EVP_MD_CTX_new(), EVP_MD_CTX_free};
}

std::string signed_text(std::string_view pod_uid, std::string_view method, std::string_view target,
                        std::string_view body_digest) {
  return sha256{}.add_parts({pod_uid, method, target, body_digest}).hex();
}

} // namespace

request_signer::request_signer(std::string_view secret) {
  const auto hex = hmac_sha256_hex(secret, "sidecar requests");
  std::string seed;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    seed += static_cast<char>(parse_integer<std::uint8_t>(hex.substr(at, 2), 16).value());
  key_ = {EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, bytes_of(seed), seed.size()),
          EVP_PKEY_free};
  if (!key_)
    throw error{errc::internal, "OpenSSL offers no Ed25519"};
}

std::string request_signer::public_key() const {
  std::string key(key_bytes, '\0');
  auto size = key.size();
  EVP_PKEY_get_raw_public_key(key_.get(), room_in(key), &size);
  return base64_encode(key);
}

void request_signer::sign(client_request& request, std::string_view pod_uid) const {
  const auto digest = sha256{}.add(request.body).hex();
  const auto text = signed_text(pod_uid, request.method, request.target, digest);
  std::string signature(signature_bytes, '\0');
  auto size = signature.size();
  const auto context = new_context();
  if (EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestSign(context.get(), room_in(signature), &size, bytes_of(text), text.size()) != 1)
    throw error{errc::internal, "cannot sign a request"};
  request.headers.emplace_back(digest_header, digest);
  request.headers.emplace_back(signature_header, base64_encode(signature));
}

request_verifier::request_verifier(std::string_view public_key, std::string pod_uid)
    : pod_uid_{std::move(pod_uid)} {
  const auto raw = base64_decode(public_key).value_or("");
  key_ = {EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, nullptr, bytes_of(raw), raw.size()),
          EVP_PKEY_free};
  if (!key_)
    throw error{errc::bad_request, "the public key must be 32 bytes in base64"};
}

std::string request_verifier::read_signed(http_stream& request, std::size_t limit) const {
  const auto& head = request.head();
  const std::string digest{head.find(digest_header)};
  const auto text = signed_text(pod_uid_, head.method, head.target, digest);
  const auto signature = base64_decode(head.find(signature_header)).value_or("");
  const auto context = new_context();
  if (EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key_.get()) != 1 ||
      EVP_DigestVerify(context.get(), bytes_of(signature), signature.size(), bytes_of(text),
                       text.size()) != 1)
    throw error{errc::forbidden, "the request is not signed by this pod's pool manager"};
  auto body = request.read_body(limit);
  if (sha256{}.add(body).hex() != digest)
    throw error{errc::forbidden, "the body is not the one that was signed"};
  return body;
}

} // namespace troupe::net
