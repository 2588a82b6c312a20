#include "cli/files/text_file.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/command.hpp"

#include <fcntl.h>
#include <re2/re2.h>

namespace troupe::cli {

std::string read_text_file(const fs::path& path, std::uint64_t max_mebibytes) {
  std::string bytes;
  for (const auto file = open_file(path, O_RDONLY); read_piece(file, bytes);)
    if (bytes.size() > max_mebibytes << 20U)
      refuse(path.string() + " exceeds the size limit of " + std::to_string(max_mebibytes) +
             " MiB");
  std::string text;
  try {
    text = decode_text(std::move(bytes));
  } catch (const error& problem) {
    refuse(path.string() + ": " + problem.what());
  }
  if (text.find('\0') != std::string::npos)
    refuse(path.string() + " holds a NUL character, so it is not text; save it as UTF-8");
  static const RE2 line_end{"\r\n?", RE2::Latin1};
  RE2::GlobalReplace(&text, line_end, "\n");
  return text;
}

} // namespace troupe::cli
