#pragma once

#include "base/files.hpp"

#include <optional>
#include <string>
#include <vector>

namespace troupe::cli {

/// The lines of a `.gitignore`: comments, `!`, `**`, and a slash to anchor or to mean a folder.
class path_patterns {
public:
  explicit path_patterns(const std::vector<std::string>& lines);

  /// Has no lines if there is no such file.
  [[nodiscard]] static path_patterns read(const fs::path& file);

  /// Whether the last line that matches this very path covers it. Nothing if none matches.
  [[nodiscard]] std::optional<bool> verdict_on(const fs::path& relative, bool is_folder) const;

  /// Whether the patterns cover the path, or a folder above it.
  [[nodiscard]] bool cover(const fs::path& relative, bool is_folder) const;

private:
  struct pattern {
    std::vector<std::string> segments;
    bool is_negated = false;
    bool is_for_folders = false;
  };

  std::vector<pattern> patterns_;
};

} // namespace troupe::cli
