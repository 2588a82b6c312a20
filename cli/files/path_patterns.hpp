#pragma once

#include "net/io/files.hpp"

#include <string>
#include <vector>

namespace troupe::cli {

/// The lines of a `.gitignore`: comments, `!`, `**`, and a slash to anchor or to mean a folder.
class path_patterns {
public:
  explicit path_patterns(const std::vector<std::string>& lines);

  /// Whether they cover the path, or a folder above it.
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
