#pragma once

#include <ostream>
#include <string>
#include <string_view>

// Keeps users' text from acting as control sequences on a terminal.
namespace troupe {

/// Spells out whatever could move the cursor, restyle or reorder text: control characters other
/// than tabs and line ends, bidirectional overrides, and bytes that are not UTF-8.
[[nodiscard]] std::string terminal_safe(std::string_view text);

/// As `terminal_safe`, with escapes that keep the meaning of JSON or of double-quoted YAML.
[[nodiscard]] std::string terminal_safe_document(std::string_view text);

/// Every line after the first gets `indent`.
[[nodiscard]] std::string indented(std::string_view text, std::string_view indent);

/// For as long as it lives, all that is written to the stream is made `terminal_safe`.
class terminal_guard final : private std::streambuf {
public:
  explicit terminal_guard(std::ostream& stream) : stream_{stream}, target_{stream.rdbuf(this)} {}
  terminal_guard(const terminal_guard&) = delete;
  terminal_guard& operator=(const terminal_guard&) = delete;
  ~terminal_guard() override;

private:
  std::streamsize xsputn(const char* bytes, std::streamsize count) override;
  int_type overflow(int_type byte) override;
  int sync() override { return target_->pubsync(); }

  bool pass_on(std::size_t count);

  std::ostream& stream_;
  std::streambuf* target_;
  std::string held_; ///< An unfinished character or CRLF, which awaits more bytes.
};

} // namespace troupe
