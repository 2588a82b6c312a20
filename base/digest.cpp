#include "base/digest.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/time.hpp"

#include <unistd.h>

#include <array>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>

namespace troupe {

namespace {

using hash_bytes = std::array<unsigned char, 32>;

void require(bool has_succeeded) {
  if (!has_succeeded)
    throw error{errc::internal, "OpenSSL cannot compute a SHA-256; see its configuration"};
}

std::string hex_of(const hash_bytes& hash) {
  return to_hex({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

const std::uint8_t* bytes_of(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

void fill_randomly(void* bytes, std::size_t size) {
  if (getentropy(bytes, size) != 0)
    throw_errno("cannot read random bytes");
}

void append_uuid(std::string& text, std::uint64_t version, std::uint64_t high, std::uint64_t low) {
  constexpr std::string_view digits = "0123456789abcdef";
  const std::array halves{(high & ~0xf000ULL) | (version << 12U), (low >> 2U) | (1ULL << 63U)};
  std::array<char, 36> uuid{};
  auto* next = uuid.begin();
  for (unsigned nibble = 0; nibble < 32; ++nibble) {
    if (nibble == 8 || nibble == 12 || nibble == 16 || nibble == 20)
      *next++ = '-';
    *next++ = digits[(halves[nibble / 16] >> (60 - nibble % 16 * 4)) & 0xfU];
  }
  text.append(uuid.data(), uuid.size());
}

} // namespace

sha256::sha256() : context_{EVP_MD_CTX_new(), EVP_MD_CTX_free} {
  require(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

sha256& sha256::add(std::string_view bytes) {
  require(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()) == 1);
  return *this;
}

sha256& sha256::add_parts(std::initializer_list<std::string_view> parts) {
  for (const auto part : parts)
    add(std::to_string(part.size())).add(":").add(part);
  return *this;
}

std::string sha256::hex() {
  hash_bytes hash{};
  require(EVP_DigestFinal_ex(context_.get(), hash.data(), nullptr) == 1);
  return hex_of(hash);
}

bool is_sha256_hex(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string hmac_sha256(std::string_view key, std::string_view message) {
  hash_bytes hash{};
  require(HMAC(EVP_sha256(), key.empty() ? "" : key.data(), static_cast<int>(key.size()),
               bytes_of(message), message.size(), hash.data(), nullptr) != nullptr);
  return {hash.begin(), hash.end()};
}

std::string hmac_sha256_hex(std::string_view key, std::string_view message) {
  return to_hex(hmac_sha256(key, message));
}

std::string hkdf_sha256(std::string_view secret, std::string_view info) {
  const std::string no_salt(hash_bytes{}.size(), '\0');
  return hmac_sha256(hmac_sha256(no_salt, secret), std::string{info} + '\1');
}

bool equal_secrets(std::string_view left, std::string_view right) {
  return left.size() == right.size() && CRYPTO_memcmp(left.data(), right.data(), left.size()) == 0;
}

std::string random_hex(std::size_t bytes) {
  std::string random(bytes, '\0');
  fill_randomly(random.data(), random.size());
  return to_hex(random);
}

std::uint64_t random_number() {
  std::uint64_t number = 0;
  fill_randomly(&number, sizeof number);
  return number;
}

std::string random_uuid() {
  std::string uuid;
  append_uuid(uuid, 4, random_number(), random_number());
  return uuid;
}

void append_ordered_uuid(std::string& text, std::uint64_t high, std::uint64_t low) {
  const auto milliseconds = static_cast<std::uint64_t>(wall_now().time_since_epoch().count());
  append_uuid(text, 7, (milliseconds << 16U) | (high & 0xffffU), low);
}

} // namespace troupe
