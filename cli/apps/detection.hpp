#pragma once

#include "cli/apps/languages.hpp"

namespace troupe::cli {

/// How to run the project. What the user has said, in `given`, stands, and the files tell the rest.
/// Throws, with the candidates, if they do not.
[[nodiscard]] entry_point choose_entry_point(const source_tree& tree, const entry_point& given);

/// The handler format of a named entry point, if it can have only one. Otherwise empty.
[[nodiscard]] std::string certain_handler(const source_tree& tree, const std::string& name,
                                          bool is_one_file);

[[nodiscard]] bool needs_build(const source_tree& tree, const entry_point& entry);

/// The files that decide which dependencies a build installs.
[[nodiscard]] std::vector<std::string> manifests_of(const source_tree& tree, const language& which);

/// Such as `Python, asgi main:app (from main.py)`.
[[nodiscard]] std::string describe(const entry_point& entry);

} // namespace troupe::cli
