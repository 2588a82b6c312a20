#include "base/text.hpp"
#include "cli/command.hpp"
#include "cli/output.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fmt/core.h>
#include <iostream>
#include <span>

namespace troupe::cli {

namespace {

/// Shows a flag as `-n, --namespace TEXT`.
class help_formatter final : public CLI::Formatter {
public:
  help_formatter() { column_width(38); }

  std::string make_option_name(const CLI::Option* option, bool /*positional*/) const override {
    std::vector<std::string> names;
    for (const auto& name : option->get_snames())
      names.push_back('-' + name);
    for (const auto& name : option->get_lnames())
      names.push_back("--" + name);
    return join(names, ", ");
  }

  std::string make_positionals(const CLI::App* /*app*/) const override { return ""; }
  std::string make_option_usage(const CLI::Option* option) const override {
    return option->get_description();
  }

  std::string make_option_opts(const CLI::Option* option) const override {
    return option->get_items_expected_max() == 0 ? "" : ' ' + option->get_type_name();
  }
};

void add_flag(CLI::App& app, const flag& one) {
  const auto names = join(one.spellings(), ",");
  const auto help = one.full_help();
  auto* option = one.value == takes::nothing ? app.add_flag(names, help)
                                             : app.add_option(names, CLI::callback_t{}, help);
  option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  option->type_name(one.placeholder());
  if (!one.is_shown())
    option->group("");
}

/// `inherited` flags may stand anywhere in the line, as in Fission, so every level has them.
void build(CLI::App& app, const command& described, const flags& inherited) {
  const auto all = described.options + inherited;
  for (const auto& one : all)
    add_flag(app, one);
  if (!described.operands.empty())
    app.add_option("operands", CLI::callback_t{}, described.operands)
        ->expected(0, -1)
        ->allow_extra_args();
  if (!described.example.empty())
    app.footer("Example:\n  " + described.example);
  app.require_subcommand(0, 1);
  for (const auto& child : described.children) {
    const auto names = split(child.names, ',');
    auto* sub = app.add_subcommand(std::string{names.front()}, child.help);
    sub->footer("");
    for (std::size_t i = 1; i < names.size(); ++i)
      sub->alias(std::string{names[i]});
    if (child.help.empty())
      sub->group("")->allow_extras();
    build(*sub, child, child.inherits_flags ? all : flags{});
  }
}

void collect(const CLI::App& app, const flags& known,
             std::map<std::string, std::vector<std::string>>& given) {
  for (const auto& one : known)
    if (const auto& values = app.get_option("--" + one.name())->results(); !values.empty())
      given[one.name()] = values;
}

void complete(const flags& known, std::map<std::string, std::vector<std::string>>& given) {
  for (const auto& one : known) {
    const auto name = one.name();
    const auto* from_environment =
        one.variable.empty() ? nullptr : std::getenv(one.variable.c_str());
    if (!given.contains(name) && from_environment != nullptr && *from_environment != '\0') {
      const auto values = one.value == takes::texts
                              ? split(from_environment, ':')
                              : std::vector<std::string_view>{from_environment};
      given[name].assign(values.begin(), values.end());
    }
    if (given.contains(name) && !one.unsupported.empty())
      refuse("--" + name + " is not supported: " + one.unsupported);
    if (!given.contains(name) && one.required)
      refuse("--" + name + " is required");
  }
}

void wipe_secrets(const flags& known, const arguments& args, std::span<char*> words) {
  for (const auto& one : known)
    for (const auto& value : one.is_secret ? args.texts(one.name()) : std::vector<std::string>{})
      for (auto* word : words)
        if (word == value || word == "--" + one.name() + '=' + value)
          std::fill_n(word + std::strlen(word) - value.size(), value.size(), '*');
}

/// How many letters must be added, dropped, changed, or swapped with their neighbour.
std::size_t edit_distance(std::string_view typed, std::string_view meant) {
  std::vector<std::vector<std::size_t>> slips(typed.size() + 1,
                                              std::vector<std::size_t>(meant.size() + 1));
  for (std::size_t i = 0; i <= typed.size(); ++i) {
    for (std::size_t j = 0; j <= meant.size(); ++j) {
      if (i == 0 || j == 0) {
        slips[i][j] = i + j;
        continue;
      }
      const std::size_t change = to_lower(typed[i - 1]) == to_lower(meant[j - 1]) ? 0 : 1;
      slips[i][j] =
          std::min({slips[i - 1][j] + 1, slips[i][j - 1] + 1, slips[i - 1][j - 1] + change});
      if (i > 1 && j > 1 && typed[i - 1] == meant[j - 2] && typed[i - 2] == meant[j - 1])
        slips[i][j] = std::min(slips[i][j], slips[i - 2][j - 2] + 1);
    }
  }
  return slips.back().back();
}

/// A line that offers the nearest of `names`. Empty if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names,
                       const std::string& dashes) {
  std::size_t too_many = typed.size() > 5 ? 3 : 2;
  std::string nearest;
  for (const auto& name : names) {
    if (const auto slips = edit_distance(typed, name); slips < too_many && slips < typed.size()) {
      too_many = slips;
      nearest = name;
    }
  }
  return nearest.empty() ? "" : "\nDid you mean '" + dashes + nearest + "'?";
}

std::string explain_flag(const CLI::App& level, const std::string& path, const std::string& word) {
  std::vector<std::string> names;
  for (const auto* option : level.get_options())
    if (!option->get_group().empty())
      names.insert(names.end(), option->get_lnames().begin(), option->get_lnames().end());
  const auto typed = word.substr(0, word.find('='));
  const auto bare = typed.substr(std::min(typed.find_first_not_of('-'), typed.size()));
  return "'" + path + "' has no flag " + typed + "; see --help" + suggestion(bare, names, "--");
}

std::string explain_stray_value(const CLI::App& level, const std::string& word) {
  for (const std::string name : {"--deployarchive", "--sourcearchive"})
    if (const auto* option = level.get_option_no_throw(name); option != nullptr && !option->empty())
      return fmt::format("'{}' needs a flag before it; quote a glob, as in {} 'src/*'", word, name);
  for (const std::string name : {"--name", "--file"})
    if (const auto* option = level.get_option_no_throw(name); option != nullptr && option->empty())
      return fmt::format("'{}' needs a flag before it, such as {}; see --help", word, name);
  return "'" + word + "' needs a flag before it; see --help";
}

std::string explain_word(const CLI::App& level, const std::string& path, const std::string& word) {
  std::vector<std::string> commands;
  std::vector<std::string> with_aliases;
  for (const auto* child :
       level.get_subcommands([](auto* one) { return !one->get_group().empty(); })) {
    commands.push_back(child->get_name());
    with_aliases.push_back(child->get_name());
    for (const auto& alias : child->get_aliases())
      with_aliases.push_back(alias);
  }
  if (commands.empty())
    return explain_stray_value(level, word);
  return "'" + path + "' has no command '" + word + "'; it has " + join(commands, ", ") +
         suggestion(word, with_aliases, "");
}

std::string explain_extras(const CLI::App& app) {
  const auto word = app.remaining(true).front();
  const auto* last = &app;
  while (!last->get_subcommands().empty())
    last = last->get_subcommands().front();
  // Do not quote the word, which may be part of a secret.
  if (last->get_option_no_throw("--from-literal") != nullptr && !word.starts_with("--"))
    return "a word has no flag before it; write --from-literal 'KEY=VALUE', and see --help";
  // Parsing goes on after the word, so `fnn wait` ends in the top level's `wait`.
  const auto* level = &app;
  auto path = app.get_name();
  for (; level != last && level->remaining().empty(); path += ' ' + level->get_name())
    level = level->get_subcommands().front();
  return word.starts_with('-') ? explain_flag(*level, path, word)
                               : explain_word(*level, path, word);
}

} // namespace

int run_command_line(const command& root, int argc, char** argv) {
  CLI::App app{root.help, root.names};
  app.formatter(std::make_shared<help_formatter>());
  build(app, root, {});
  try {
    app.parse(argc, argv);
  } catch (const CLI::ExtrasError&) {
    refuse(explain_extras(app));
  } catch (const CLI::ParseError& problem) {
    if (problem.get_exit_code() == EXIT_SUCCESS)
      return app.exit(problem);
    refuse(std::string{problem.what()} + "; see --help");
  }

  const auto* chosen = &root;
  auto known = root.options;
  std::map<std::string, std::vector<std::string>> given;
  collect(app, known, given);
  const auto* level = &app;
  while (!level->get_subcommands().empty()) {
    level = level->get_subcommands().front();
    chosen = &*std::find_if(chosen->children.begin(), chosen->children.end(), [&](auto& child) {
      return split(child.names, ',').front() == level->get_name();
    });
    known = chosen->options + (chosen->inherits_flags ? known : flags{});
    collect(*level, known, given);
  }
  if (!chosen->run) {
    std::cout << app.help();
    return EXIT_SUCCESS;
  }
  complete(known, given);
  const auto* operands = level->get_option_no_throw("operands");
  const arguments args{known, std::move(given),
                       operands != nullptr ? operands->results() : CLI::results_t{}};
  wipe_secrets(known, args, {argv, static_cast<std::size_t>(argc)});
  if (args.has("verbosity"))
    show_warnings(args.number("verbosity") > 0);
  chosen->run(args);
  return EXIT_SUCCESS;
}

} // namespace troupe::cli
