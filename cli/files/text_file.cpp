#include "cli/files/text_file.hpp"

#include "cli/command.hpp"

#include <fcntl.h>
#include <iconv.h>

namespace troupe::cli {

namespace {

std::string from_utf16(std::string bytes, const fs::path& path) {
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
    refuse(path.string() + " is not valid UTF-16; save it as UTF-8");
  text.resize(text.size() - room);
  return text;
}

} // namespace

std::string read_text_file(const fs::path& path, std::uint64_t max_mebibytes) {
  std::string bytes;
  for (const auto file = open_file(path, O_RDONLY); read_piece(file, bytes);)
    if (bytes.size() > max_mebibytes << 20U)
      refuse(path.string() + " exceeds the size limit of " + std::to_string(max_mebibytes) +
             " MiB");
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF"))
    bytes = from_utf16(std::move(bytes), path);
  if (bytes.find('\0') != std::string::npos)
    refuse(path.string() + " holds a NUL character, so it is not text; save it as UTF-8");

  constexpr std::string_view mark = "\xEF\xBB\xBF";
  std::string text;
  text.reserve(bytes.size());
  for (std::string_view rest = bytes; !rest.empty();) {
    // At any line's start, since files get joined.
    if (rest.starts_with(mark) && (text.empty() || text.back() == '\n')) {
      rest.remove_prefix(mark.size());
      continue;
    }
    text += rest.front() == '\r' ? '\n' : rest.front();
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

} // namespace troupe::cli
