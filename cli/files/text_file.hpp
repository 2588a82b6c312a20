#pragma once

#include "base/files.hpp"

#include <string>

namespace troupe::cli {

/// Returns UTF-8 with no byte order mark and with plain line feeds, however the file was saved.
[[nodiscard]] std::string read_text_file(const fs::path& path, std::uint64_t max_mebibytes);

} // namespace troupe::cli
