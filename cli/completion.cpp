#include "cli/completion.hpp"

#include "base/text.hpp"
#include "cli/commands/shared.hpp"

#include <unistd.h>

namespace troupe::cli {

namespace {

using words = std::vector<std::string>;

/// Short, since the user's shell is blocked meanwhile.
constexpr unsigned max_seconds = 3;

constexpr const char* bash_script = R"sh(_troupe() {
  local line=${COMP_LINE:0:COMP_POINT} words
  read -ra words <<<"$line"
  [[ $line != *' ' ]] || words+=('')
  words=("${words[@]/#\~/$HOME}")
  mapfile -t COMPREPLY < <("${words[0]}" __complete "${words[@]:1}" 2>/dev/null)
  # Bash replaces only what follows the sign.
  [[ $COMP_WORDBREAKS != *=* ]] || COMPREPLY=("${COMPREPLY[@]#*=}")
}
complete -o default -F _troupe troupe)sh";

constexpr const char* zsh_script = R"sh(#compdef troupe
_troupe() {
  local -a found
  found=(${(f)"$(${words[1]} __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _troupe ]]; then _troupe; else compdef _troupe troupe; fi)sh";

constexpr const char* fish_script = R"sh(function __troupe_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    $words[1] __complete $words[2..] "$current" 2>/dev/null
    or __fish_complete_path "$current"
end
complete -c troupe -f -a '(__troupe_complete)')sh";

void print_script(const arguments& args) {
  const auto shell = join(args.operands(), " ");
  if (shell == "bash")
    return say(bash_script);
  if (shell == "zsh")
    return say(zsh_script);
  if (shell == "fish")
    return say(fish_script);
  refuse("name the shell: bash, zsh or fish");
}

/// What the finished words of a line say.
class partial_line {
public:
  explicit partial_line(const command& root) : chosen_{&root}, known_{root.options} {}

  void add(const std::string& word) {
    if (!open_flag_.empty())
      return given_[std::exchange(open_flag_, "")].push_back(word);
    if (word.starts_with('-'))
      return add_flag(word);
    const auto child = std::ranges::find_if(
        chosen_->children, [&](const command& one) { return is_one_of(one.names, word); });
    if (child == chosen_->children.end()) {
      is_lost_ |= chosen_->operands.empty();
      return;
    }
    chosen_ = &*child;
    known_ = child->options + (child->inherits_flags ? known_ : flags{});
    if (!subject_)
      subject_ = kind_of_command(word);
  }

  [[nodiscard]] words candidates(std::string_view begun) const {
    if (is_lost_)
      return {};
    if (!open_flag_.empty())
      return names_of(kind_of_open_flag(), "");
    words found;
    if (begun.starts_with('-')) {
      found.emplace_back("--help");
      for (const auto& one : known_)
        if (one.is_shown())
          found.push_back(name_to_offer(one.spellings(), begun));
    } else if (chosen_->operands.find('|') != std::string::npos) {
      for (const auto choice : split(chosen_->operands, '|'))
        found.emplace_back(choice);
    } else if (const auto slash = begun.find('/');
               slash != std::string_view::npos && !chosen_->operands.empty()) {
      found = names_of(kind_of_command(begun.substr(0, slash)), begun.substr(0, slash + 1));
    } else {
      for (const auto& child : chosen_->children)
        if (const auto names = split(child.names, ','); !child.help.empty())
          found.push_back(name_to_offer(words(names.begin(), names.end()), begun));
    }
    return found;
  }

private:
  /// The first of `names` that starts with `begun`, so an alias only if the main name does not.
  static std::string name_to_offer(const words& names, std::string_view begun) {
    const auto fitting =
        std::ranges::find_if(names, [&](const auto& name) { return name.starts_with(begun); });
    return fitting != names.end() ? *fitting : names.front();
  }

  void add_flag(std::string_view word) {
    word.remove_prefix(word.starts_with("--") ? 2 : 1);
    const auto sign = word.find('=');
    const auto found = std::ranges::find_if(
        known_, [&](const flag& one) { return is_one_of(one.names, word.substr(0, sign)); });
    if (found == known_.end() || found->value == takes::nothing)
      return;
    if (sign == std::string_view::npos)
      open_flag_ = found->name();
    else
      given_[found->name()].emplace_back(word.substr(sign + 1));
  }

  [[nodiscard]] std::optional<kind> kind_of_open_flag() const {
    const auto creates = chosen_->names == "create" || is_one_of(chosen_->names, "run-container");
    if (open_flag_ == "name")
      return creates ? std::nullopt : subject_;
    if (open_flag_ == "pkgname")
      return kind::package;
    return open_flag_.ends_with("function") ? kind::function : kind_of_command(open_flag_);
  }

  [[nodiscard]] words names_of(std::optional<kind> what, std::string_view prefix) const {
    words names;
    if (what)
      for (const auto& object : client{arguments{known_, given_}}.list(*what))
        names.push_back(std::string{prefix} + name_of(object));
    return names;
  }

  const command* chosen_;
  flags known_;
  std::map<std::string, words> given_;
  std::string open_flag_; ///< The flag whose value comes next.
  std::optional<kind> subject_;
  bool is_lost_ = false;
};

} // namespace

command completion_command() {
  return {.names = "completion",
          .help = "Print the script that completes commands, flags and names in a shell",
          .run = print_script,
          .example = "source <(troupe completion bash)",
          .inherits_flags = false,
          .operands = "bash|zsh|fish"};
}

void print_completions(const command& root, words typed) {
  alarm(max_seconds);
  auto begun = std::move(typed.back());
  typed.pop_back();
  std::string prefix;
  if (const auto sign = begun.find('='); begun.starts_with("--") && sign != std::string::npos) {
    typed.push_back(begun.substr(0, sign));
    prefix = begun.substr(0, sign + 1);
    begun.erase(0, sign + 1);
  }
  partial_line line{root};
  for (const auto& word : typed)
    line.add(word);
  auto found = line.candidates(begun);
  std::erase_if(found, [&](const std::string& word) { return !word.starts_with(begun); });
  if (found.empty())
    refuse("nothing fits");
  for (const auto& word : found)
    say(prefix + word);
}

} // namespace troupe::cli
