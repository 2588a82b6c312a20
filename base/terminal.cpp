#include "base/terminal.hpp"

#include "base/text.hpp"

namespace troupe {

namespace {

/// The length of the UTF-8 character that begins with this byte.
std::size_t announced_length(char first) {
  const auto byte = static_cast<unsigned char>(first);
  if (byte >= 0xf0)
    return 4;
  if (byte >= 0xe0)
    return 3;
  return byte >= 0xc0 ? 2 : 1;
}

bool is_harmless(std::string_view character) {
  if (character.size() == 1 && (character == "\n" || character == "\t"))
    return true;
  if (character.size() == 1 && static_cast<unsigned char>(character[0]) < 0x80)
    return !is_control(character[0]);
  const auto is_within = [&](std::string_view first, std::string_view last) {
    return character >= first && character <= last;
  };
  // NOLINTBEGIN(misc-misleading-bidirectional): these are the ones to find.
  return valid_utf8(character) == character && !is_within("\xC2\x80", "\xC2\x9F") &&
         !is_within("\xE2\x80\xAA", "\xE2\x80\xAE") && !is_within("\xE2\x81\xA6", "\xE2\x81\xA9");
  // NOLINTEND(misc-misleading-bidirectional)
}

/// How many bytes at the end of `text` are an unfinished character or CRLF.
std::size_t unfinished_end(std::string_view text) {
  for (std::size_t back = 1; back <= std::min<std::size_t>(3, text.size()); ++back)
    if (announced_length(text[text.size() - back]) > back)
      return back;
  return text.ends_with('\r') ? 1 : 0;
}

std::string spell_bytes(std::string_view character) {
  std::string spelling;
  for (const char byte : character)
    spelling.append("\\x").append(to_hex({&byte, 1}));
  return spelling;
}

std::string spell_code_point(std::string_view character) {
  auto code = static_cast<unsigned char>(character.front()) & (0xFFU >> character.size());
  for (const char byte : character.substr(1))
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  return "\\u" + to_hex(std::string{static_cast<char>(code >> 8U), static_cast<char>(code)});
}

std::string with_harm_spelled(std::string_view text, std::string (*spell)(std::string_view)) {
  std::string safe;
  safe.reserve(text.size());
  while (!text.empty()) {
    auto character = text.substr(0, announced_length(text.front()));
    if (text.starts_with("\r\n") || is_harmless(character)) {
      safe += character;
    } else {
      if (valid_utf8(character) != character)
        character = text.substr(0, 1);
      safe += spell(character);
    }
    text.remove_prefix(character.size());
  }
  return safe;
}

} // namespace

std::string terminal_safe(std::string_view text) {
  return with_harm_spelled(text, spell_bytes);
}

std::string terminal_safe_document(std::string_view text) {
  return with_harm_spelled(text, spell_code_point);
}

std::string indented(std::string_view text, std::string_view indent) {
  std::string result;
  for (const char c : text)
    result.append(1, c).append(c == '\n' ? indent : "");
  return result;
}

terminal_guard::~terminal_guard() { // NOLINT(bugprone-exception-escape): only for want of memory.
  pass_on(held_.size());
  stream_.rdbuf(target_);
}

std::streamsize terminal_guard::xsputn(const char* bytes, std::streamsize count) {
  held_.append(bytes, static_cast<std::size_t>(count));
  return pass_on(held_.size() - unfinished_end(held_)) ? count : 0;
}

terminal_guard::int_type terminal_guard::overflow(int_type byte) {
  const auto c = traits_type::to_char_type(byte);
  return byte == traits_type::eof() || xsputn(&c, 1) == 1 ? traits_type::not_eof(byte)
                                                          : traits_type::eof();
}

bool terminal_guard::pass_on(std::size_t count) {
  const auto safe = terminal_safe(std::string_view{held_}.substr(0, count));
  held_.erase(0, count);
  return target_->sputn(safe.data(), std::ssize(safe)) == std::ssize(safe);
}

} // namespace troupe
