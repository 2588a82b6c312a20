#pragma once

#include "base/files.hpp"

#include <map>
#include <string>

namespace troupe::cli {

/// The values of `--commitlabel`.
class commit_labels {
public:
  /// The checked-out commit, or `untracked`, `unstaged` or `staged` if the file differs from it.
  [[nodiscard]] const std::string& of(const fs::path& file);

private:
  std::map<fs::path, std::string> known_;
};

} // namespace troupe::cli
