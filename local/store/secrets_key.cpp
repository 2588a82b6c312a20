#include "local/store/secrets_key.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

#include <fmt/core.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

namespace troupe::local {

namespace {

constexpr std::size_t min_key_bytes = 32;

// What is stored is the nonce, the encrypted content and the tag, in this order.
constexpr std::size_t nonce_bytes = 12;
constexpr std::size_t tag_bytes = 16;

const unsigned char* bytes_of(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

enum class direction : std::uint8_t { decrypt, encrypt };

/// Works in place. Returns false if it fails, as for a wrong tag.
bool run_cipher(direction way, std::string_view key, std::string_view name, std::string& framed) {
  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> owner{EVP_CIPHER_CTX_new(),
                                                                         EVP_CIPHER_CTX_free};
  auto* const cipher = owner.get();
  auto* const nonce = reinterpret_cast<unsigned char*>(framed.data());
  auto* const content = nonce + nonce_bytes;
  const auto size = static_cast<int>(framed.size() - nonce_bytes - tag_bytes);
  auto* const tag = content + size;
  const auto encrypts = way == direction::encrypt;
  int written = 0;
  return (!encrypts || RAND_bytes(nonce, nonce_bytes) == 1) &&
         EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), nullptr, bytes_of(key), nonce,
                           static_cast<int>(way)) == 1 &&
         EVP_CipherUpdate(cipher, nullptr, &written, bytes_of(name),
                          static_cast<int>(name.size())) == 1 &&
         EVP_CipherUpdate(cipher, content, &written, content, size) == 1 &&
         (encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_SET_TAG, tag_bytes, tag) == 1) &&
         EVP_CipherFinal_ex(cipher, tag, &written) == 1 &&
         (!encrypts || EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_GCM_GET_TAG, tag_bytes, tag) == 1);
}

} // namespace

secrets_key::secrets_key(std::string_view text) : key_{hkdf_sha256(text, "troupe secrets")} {}

secrets_key secrets_key::read(const fs::path& file) {
  const auto text = fs::exists(file) ? decode_text(read_file(file)) : "";
  if (trim(text).size() < min_key_bytes)
    throw error{errc::bad_request,
                fmt::format("{} must hold the key of the secrets, with at least {} characters; "
                            "'openssl rand -hex 32' makes a first one",
                            file.string(), min_key_bytes)};
  return secrets_key{trim(text)};
}

std::string secrets_key::fingerprint() const {
  return hmac_sha256_hex(key_, "fingerprint");
}

std::string secrets_key::seal(std::string_view name, std::string_view content) const {
  auto framed = std::string(nonce_bytes, '\0').append(content).append(tag_bytes, '\0');
  if (!run_cipher(direction::encrypt, key_, name, framed))
    throw error{errc::internal, "OpenSSL cannot encrypt with AES-GCM; see its configuration"};
  return '"' + base64_encode(framed) + '"';
}

std::optional<std::string> secrets_key::open(std::string_view name, std::string_view sealed) const {
  auto framed =
      is_sealed(sealed) ? base64_decode(sealed.substr(1, sealed.size() - 2)) : std::nullopt;
  if (!framed || framed->size() < nonce_bytes + tag_bytes ||
      !run_cipher(direction::decrypt, key_, name, *framed))
    return std::nullopt;
  return framed->substr(nonce_bytes, framed->size() - nonce_bytes - tag_bytes);
}

} // namespace troupe::local
