#include "cli/files/packing_filter.hpp"

#include "base/text.hpp"
#include "cli/output.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

constexpr std::size_t max_names_shown = 10;

fs::path absolute_of(const fs::path& path) {
  const auto full = fs::absolute(path).lexically_normal();
  return full.has_filename() ? full : full.parent_path();
}

bool has_entry(const fs::path& folder, const char* name) {
  std::error_code is_unreadable;
  return fs::exists(folder / name, is_unreadable);
}

bool is_tooling(const fs::path& path, bool is_folder) {
  static const path_patterns version_control{{".git", ".hg/", ".svn/", ".bzr/", ".jj/"}};
  return version_control.cover(path.filename(), is_folder) ||
         (is_folder && (has_entry(path, "pyvenv.cfg") || has_entry(path, "conda-meta")));
}

bool holds_secrets(const fs::path& path, bool is_folder) {
  static const path_patterns names{{// Variables.
                                    ".env", ".env.*", "*.env", ".envrc", ".dev.vars", "*.tfvars",
                                    // Keys.
                                    "*key*.pem", "*.key", "*.p12", "*.pfx", "*.jks", "id_rsa*",
                                    "id_ecdsa*", "id_ed25519*", ".ssh/",
                                    // Logins.
                                    ".npmrc", ".netrc", ".pypirc", ".pgpass", ".aws/", "*.creds",
                                    "*.tfstate*"}};
  return names.cover(path.filename(), is_folder);
}

/// Names that suggest a secret, but that libraries and built code also use.
bool may_hold_secrets(const fs::path& path, bool is_folder) {
  static const path_patterns names{{"*.pem", "*kubeconfig*", "*secret*", "*credential*",
                                    "*service[-_]account*.json", "!cacert.pem", "!*.js",
                                    "!*.[cm]js", "!*.ts", "!*.map", "!*.py", "!*.pyc"}};
  return names.cover(path.filename(), is_folder);
}

bool is_sample(const fs::path& path) {
  static const path_patterns names{
      {"*.example", "*.sample", "*.template", "*.dist", "*.pub", "*public*"}};
  return names.cover(path.filename(), false);
}

bool is_installed_package(const fs::path& relative) {
  return std::ranges::count(relative, "node_modules") +
             std::ranges::count(relative, "site-packages") >
         0;
}

std::string some_of(std::vector<std::string> names) {
  std::ranges::sort(names);
  const auto more = names.size() - std::min(names.size(), max_names_shown);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? " and " + std::to_string(more) + " more" : "");
}

} // namespace

bool is_named_like_secret(const fs::path& path) {
  return (holds_secrets(path, false) || may_hold_secrets(path, false)) && !is_sample(path);
}

packing_filter::packing_filter(const fs::path& base, const std::vector<std::string>& lines)
    : base_{absolute_of(base)}, given_{lines} {}

void packing_filter::note_named(const fs::path& path) {
  named_.insert(absolute_of(path));
  for (auto folder = absolute_of(path); folder.has_relative_path();)
    entered_.insert(folder = folder.parent_path());
}

workers::zip_members packing_filter::members_of(const std::vector<fs::path>& sources) {
  // A pattern's match may lie in a folder that is left out, as with `*/*`.
  std::vector<fs::path> kept;
  std::ranges::copy_if(sources, std::back_inserter(kept), [&](const fs::path& source) {
    const auto path = absolute_of(source);
    if (given_.cover(path.parent_path().lexically_relative(base_), true))
      return false;
    for (auto folder = path.parent_path(); folder != base_ && is_within(folder, base_);
         folder = folder.parent_path())
      if (!entered_.contains(folder) && is_excluded(folder))
        return false;
    return true;
  });
  return workers::members_of(kept, [this](const fs::path& path) { return is_excluded(path); });
}

bool packing_filter::is_excluded(const fs::path& given) {
  const auto path = absolute_of(given);
  if (path == base_)
    return false;
  std::error_code is_unreadable;
  const auto is_folder = fs::is_directory(path, is_unreadable);
  if (const auto verdict = given_.verdict_on(path.lexically_relative(base_), is_folder))
    return *verdict;
  if (named_.contains(path))
    return false;
  if (const auto verdict = verdict_of(".troupeignore", path, is_folder))
    return *verdict;
  const auto shown = path.lexically_relative(base_).string();
  const auto is_secret = holds_secrets(path, is_folder) && !is_installed_package(shown);
  // An ignored folder may be a build's output, so only sure secrets are left out of it.
  const auto is_ignored_secret =
      (is_secret || may_hold_secrets(path, is_folder)) &&
      (is_in_ignored_folder(path) ? is_secret : is_ignored_by_git(path, is_folder));
  if (is_tooling(path, is_folder) || is_ignored_secret) {
    if (std::ranges::count(left_out_, shown) == 0)
      left_out_.push_back(shown);
    return true;
  }
  if (is_secret && !is_sample(path))
    shipped_secrets_.push_back(shown);
  return false;
}

bool packing_filter::is_ignored_by_git(const fs::path& path, bool is_folder) {
  if (const auto verdict = verdict_of(".gitignore", path, is_folder))
    return *verdict;
  const auto top = top_of(path.parent_path());
  const auto* home = std::getenv("HOME");
  const fs::path own = home != nullptr ? home : "/";
  for (const auto& file :
       {top / ".git/info/exclude", own / ".config/git/ignore", own / ".gitignore_global"})
    if (const auto verdict = patterns_in(file).verdict_on(path.lexically_relative(top), is_folder))
      return *verdict;
  return false;
}

bool packing_filter::is_in_ignored_folder(const fs::path& path) {
  const auto top = top_of(path.parent_path());
  for (auto folder = path.parent_path(); folder != top && !is_within(base_, folder);
       folder = folder.parent_path())
    if (folder.filename() == "node_modules" || is_ignored_by_git(folder, true))
      return true;
  return false;
}

std::optional<bool> packing_filter::verdict_of(const char* name, const fs::path& path,
                                               bool is_folder) {
  const auto top = top_of(path.parent_path());
  for (auto folder = path.parent_path();; folder = folder.parent_path()) {
    const auto verdict =
        patterns_in(folder / name).verdict_on(path.lexically_relative(folder), is_folder);
    if (verdict || folder == top)
      return verdict;
  }
}

/// The root of the repository that holds the folder, or else of the file system.
const fs::path& packing_filter::top_of(const fs::path& folder) {
  if (const auto known = tops_.find(folder); known != tops_.end())
    return known->second;
  const auto is_top = !folder.has_relative_path() || has_entry(folder, ".git");
  return tops_.emplace(folder, is_top ? folder : top_of(folder.parent_path())).first->second;
}

const path_patterns& packing_filter::patterns_in(const fs::path& file) {
  if (const auto known = files_.find(file); known != files_.end())
    return known->second;
  return files_.emplace(file, path_patterns::read(file)).first->second;
}

void packing_filter::report() const {
  if (!left_out_.empty())
    warn("left out of the archive: " + some_of(left_out_) +
         "; to ship one, pass --include NAME, or put !NAME in .troupeignore");
  if (!shipped_secrets_.empty())
    warn("the archive holds " + some_of(shipped_secrets_) +
         ", which Git does not ignore; to leave it out, put its name in .troupeignore");
}

} // namespace troupe::cli
