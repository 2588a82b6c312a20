#pragma once

#include "cli/command.hpp"

namespace troupe::cli {

/// The shells' scripts give this word first, and then those of the line so far. They are no
/// command line that could be parsed.
inline constexpr std::string_view completion_request = "__complete";

[[nodiscard]] command completion_command();

/// Prints a line for each word that the last of `typed` could become. Throws if there is none.
void print_completions(const command& root, std::vector<std::string> typed);

} // namespace troupe::cli
