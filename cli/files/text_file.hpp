#pragma once

#include "net/io/files.hpp"

#include <string>

namespace troupe::cli {

/// As UTF-8 with no byte order mark and with plain line feeds, however an editor saved it.
[[nodiscard]] std::string read_text_file(const fs::path& path, std::uint64_t max_mebibytes);

} // namespace troupe::cli
