#pragma once

#include "base/files.hpp"
#include "resources/kinds.hpp"

namespace troupe::cli {

/// Lines of `KEY=VALUE`, with comments, `export` and quotes as in a `.env` file. Nothing is
/// expanded, and an error quotes no value.
[[nodiscard]] string_map read_env_file(const fs::path& path);

} // namespace troupe::cli
