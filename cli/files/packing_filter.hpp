#pragma once

#include "cli/files/path_patterns.hpp"
#include "workers/zip.hpp"

#include <map>
#include <set>

namespace troupe::cli {

/// Whether the file's name suggests keys, logins or variables.
[[nodiscard]] bool is_named_like_secret(const fs::path& path);

/// Decides which of the user's files go into an archive. The first of these to match a file wins:
/// the lines given here, the `.troupeignore` files, and the defaults. The defaults leave out
/// version control's folders, virtual environments, and secrets that Git ignores.
class packing_filter {
public:
  /// `lines` are those of a `.gitignore` in `base`.
  packing_filter(const fs::path& base, const std::vector<std::string>& lines);

  /// The defaults do not apply to a path that the user has spelt out.
  void note_named(const fs::path& path);

  [[nodiscard]] workers::zip_members members_of(const std::vector<fs::path>& sources);

  /// Warns of the files that the defaults left out, and of secrets that were packed.
  void report() const;

private:
  [[nodiscard]] bool is_excluded(const fs::path& given);
  [[nodiscard]] bool is_ignored_by_git(const fs::path& path, bool is_folder);
  [[nodiscard]] bool is_in_ignored_folder(const fs::path& path);
  /// Whether the ignore files called `name` above `path` exclude it. The nearest match decides.
  [[nodiscard]] std::optional<bool> verdict_of(const char* name, const fs::path& path,
                                               bool is_folder);
  [[nodiscard]] const fs::path& top_of(const fs::path& folder);
  [[nodiscard]] const path_patterns& patterns_in(const fs::path& file);

  fs::path base_;
  path_patterns given_;
  std::set<fs::path> named_;
  std::set<fs::path> entered_; ///< The folders above the paths in `named_`.
  std::map<fs::path, path_patterns> files_;
  std::map<fs::path, fs::path> tops_;
  std::vector<std::string> left_out_;
  std::vector<std::string> shipped_secrets_;
};

} // namespace troupe::cli
