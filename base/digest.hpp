#pragma once

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

// Hashes and random identifiers.
namespace troupe {

class sha256 {
public:
  sha256();

  sha256& add(std::string_view bytes);

  /// Adds each part with its length, so that no two lists of parts give the same input.
  sha256& add_parts(std::initializer_list<std::string_view> parts);

  /// Ends the hash and returns it in lower-case hex.
  [[nodiscard]] std::string hex();

private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

[[nodiscard]] bool is_sha256_hex(std::string_view text);

[[nodiscard]] std::string hmac_sha256(std::string_view key, std::string_view message);
[[nodiscard]] std::string hmac_sha256_hex(std::string_view key, std::string_view message);

/// RFC 5869 with no salt: 32 bytes, not in hex.
[[nodiscard]] std::string hkdf_sha256(std::string_view secret, std::string_view info);

/// Compares in constant time.
[[nodiscard]] bool equal_secrets(std::string_view left, std::string_view right);

/// `bytes` bytes from the kernel's generator, in hex.
[[nodiscard]] std::string random_hex(std::size_t bytes);

[[nodiscard]] std::uint64_t random_number();

/// Version 4.
[[nodiscard]] std::string random_uuid();

/// Appends a version 7 UUID, made with the given random bits. These sort by time, so an index of
/// them grows only at its end.
void append_ordered_uuid(std::string& text, std::uint64_t high, std::uint64_t low);

} // namespace troupe
