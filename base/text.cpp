#include "base/text.hpp"

#include "base/failure.hpp"

#include <openssl/evp.h>
#include <simdjson.h>

#include <algorithm>
#include <iconv.h>
#include <re2/re2.h>

namespace troupe {

namespace {

std::string from_utf16(std::string bytes) {
  auto* const converter = iconv_open("UTF-8", "UTF-16");
  std::string text(2 * bytes.size(), '\0');
  auto* from = bytes.data();
  auto* to = text.data();
  auto unread = bytes.size();
  auto room = text.size();
  if (reinterpret_cast<std::intptr_t>(converter) != -1) {
    iconv(converter, &from, &unread, &to, &room);
    iconv_close(converter);
  }
  if (unread > 0)
    throw error{errc::bad_request, "the text is not valid UTF-16; save it as UTF-8"};
  text.resize(text.size() - room);
  return text;
}

} // namespace

bool equal_ignoring_case(std::string_view left, std::string_view right) {
  return std::equal(left.begin(), left.end(), right.begin(), right.end(),
                    [](char a, char b) { return to_lower(a) == to_lower(b); });
}

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::any_of(choices, [&](auto one) { return equal_ignoring_case(one, text); });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n";
  const auto first = text.find_first_not_of(blanks);
  if (first == std::string_view::npos)
    return {};
  return text.substr(first, text.find_last_not_of(blanks) - first + 1);
}

std::string decode_text(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    bytes = from_utf16(std::move(bytes));
  // A byte order mark may start any line, since files get concatenated.
  static const RE2 mark{"(?m)^\xEF\xBB\xBF", RE2::Latin1};
  RE2::GlobalReplace(&bytes, mark, "");
  return bytes;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (auto end = text.find(separator); end != std::string_view::npos; end = text.find(separator)) {
    pieces.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  pieces.push_back(text);
  return pieces;
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string joined;
  for (const auto& piece : pieces) {
    if (&piece != &pieces.front())
      joined += separator;
    joined += piece;
  }
  return joined;
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  hex.reserve(bytes.size() * 2);
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    hex += digits[byte >> 4U];
    hex += digits[byte & 0xfU];
  }
  return hex;
}

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
  return text;
}

std::optional<std::string> base64_decode(std::string_view text) {
  std::string packed{text};
  std::erase_if(packed, [](char c) { return c == '\r' || c == '\n'; });
  // OpenSSL reads `=` as zero bits wherever it stands.
  const auto padding = packed.size() - std::min(packed.find('='), packed.size());
  if (packed.size() % 4 != 0 || padding > 2 || (padding > 0 && packed.back() != '='))
    return std::nullopt;
  std::string bytes(packed.size() / 4 * 3, '\0');
  const int length = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                     reinterpret_cast<const unsigned char*>(packed.data()),
                                     static_cast<int>(packed.size()));
  if (length != static_cast<int>(bytes.size()))
    return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string valid_utf8(std::string_view bytes) {
  if (simdjson::validate_utf8(bytes))
    return std::string{bytes};
  std::string text;
  while (!bytes.empty()) {
    std::size_t length = 1;
    while (length <= 4 && !simdjson::validate_utf8(bytes.substr(0, length)))
      ++length;
    text += length <= 4 ? bytes.substr(0, length) : "\uFFFD";
    bytes.remove_prefix(length <= 4 ? length : 1);
  }
  return text;
}

} // namespace troupe
