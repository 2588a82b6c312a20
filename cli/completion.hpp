#pragma once

#include "cli/command.hpp"

namespace troupe::cli {

/// The completion scripts pass this word first, and then the words typed so far. Those are an
/// incomplete command line, so they bypass the parser.
inline constexpr std::string_view completion_request = "__complete";

[[nodiscard]] command completion_command();

/// Prints a line for each word that the last of `typed` could become. Throws if there is none.
void print_completions(const command& root, std::vector<std::string> typed);

} // namespace troupe::cli
