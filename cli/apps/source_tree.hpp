#pragma once

#include "workers/zip.hpp"

#include <string>
#include <vector>

namespace troupe::cli {

/// The files of a project, by their names in its package.
class source_tree {
public:
  explicit source_tree(workers::zip_members members) : members_{std::move(members)} {}

  [[nodiscard]] bool has(const std::string& name) const { return members_.contains(name); }

  [[nodiscard]] const workers::zip_members& members() const { return members_; }

  /// The user's own code with one of these extensions: no tests, and no installed packages.
  [[nodiscard]] std::vector<std::string>
  code_files(std::initializer_list<std::string_view> extensions) const;

  /// Empty for a file that is missing, or that is too large to have been written by hand.
  [[nodiscard]] std::string text_of(const std::string& name) const;

private:
  workers::zip_members members_;
};

/// Whether the regular expression matches anywhere in the text. `^` and `$` match at each line.
[[nodiscard]] bool mentions(std::string_view text, std::string_view pattern);

/// What the expression's first group takes at each match.
[[nodiscard]] std::vector<std::string> captures(std::string_view text, std::string_view pattern);

} // namespace troupe::cli
