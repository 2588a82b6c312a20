#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// ASCII text and the encodings that HTTP and Kubernetes objects use.
namespace troupe {

[[nodiscard]] constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + ('a' - 'A')) : c;
}

[[nodiscard]] constexpr char to_upper(char c) {
  return c >= 'a' && c <= 'z' ? static_cast<char>(c - ('a' - 'A')) : c;
}

[[nodiscard]] constexpr bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}

[[nodiscard]] constexpr bool is_control(char c) {
  return static_cast<unsigned char>(c) < 0x20 || c == 0x7f;
}

[[nodiscard]] bool equal_ignoring_case(std::string_view left, std::string_view right);

/// Ignores case.
[[nodiscard]] bool is_any_of(std::string_view text,
                             std::initializer_list<std::string_view> choices);

[[nodiscard]] std::string_view trim(std::string_view text);

/// The UTF-8 for bytes that an editor or a shell has saved, which may be UTF-16 and have byte order
/// marks. Throws `errc::bad_request` for broken UTF-16.
[[nodiscard]] std::string decode_text(std::string bytes);

/// Every piece between separators, empty ones included.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);

[[nodiscard]] std::string join(const std::vector<std::string>& pieces, std::string_view separator);

/// The integer that `text` spells, with nothing before or after it.
template <class Integer>
[[nodiscard]] std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value, base);
  if (status != std::errc{} || end != text.end())
    return std::nullopt;
  return value;
}

[[nodiscard]] std::string to_hex(std::string_view bytes);

[[nodiscard]] std::string base64_encode(std::string_view bytes);

/// Line breaks are skipped, since `base64` wraps its output.
[[nodiscard]] std::optional<std::string> base64_decode(std::string_view text);

/// Replaces every byte that is not part of well-formed UTF-8, so that the text fits in JSON.
[[nodiscard]] std::string valid_utf8(std::string_view bytes);

} // namespace troupe
