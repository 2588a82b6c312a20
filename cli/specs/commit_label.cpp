#include "cli/specs/commit_label.hpp"

#include "base/text.hpp"
#include "cli/target.hpp"
#include "local/launcher/process.hpp"

namespace troupe::cli {

namespace {

/// The last line that git prints, and whether it succeeded.
std::pair<std::string, bool> ask_git(const fs::path& folder, std::vector<std::string> words) {
  const auto git = local::find_program("git", variable("PATH"));
  if (git.empty())
    refuse("--commitlabel needs git, which is not installed");
  words.insert(words.begin(), {git, "--literal-pathspecs"});
  std::string answer;
  const auto ending = local::process{
      {std::move(words),
       {{"PATH", variable("PATH")}, {"HOME", variable("HOME")}},
       folder}}.follow([&](std::string_view line) { answer = line; });
  return {answer, ending == local::clean_exit};
}

std::string label_of(const fs::path& file) {
  const auto folder = fs::absolute(file).parent_path();
  const auto [state, is_in_repository] =
      ask_git(folder, {"status", "--porcelain", "--ignored", "--", file.filename()});
  if (!is_in_repository)
    refuse("--commitlabel needs the specs to be in a git repository: " + state);
  if (state.starts_with("??") || state.starts_with("!!"))
    return "untracked";
  if (state.size() > 1)
    return state[1] == ' ' ? "staged" : "unstaged";
  return ask_git(folder, {"rev-parse", "HEAD"}).first;
}

} // namespace

const std::string& commit_labels::of(const fs::path& file) {
  auto& label = known_[file];
  if (label.empty())
    label = label_of(file);
  return label;
}

} // namespace troupe::cli
