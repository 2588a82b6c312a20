#pragma once

#include "cli/command.hpp"

namespace troupe::cli {

/// A man page, in roff, of all that `--help` shows.
[[nodiscard]] std::string manual_of(const command& root);

} // namespace troupe::cli
