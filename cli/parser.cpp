#include "cli/command.hpp"
#include "messages/text.hpp"

#include <CLI/CLI.hpp>

#include <cstdlib>
#include <cstring>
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

std::string explain_extras(const CLI::App& app) {
  const auto* level = &app;
  auto path = app.get_name();
  for (; !level->get_subcommands().empty(); path += ' ' + level->get_name())
    level = level->get_subcommands().front();
  const auto word = app.remaining(true).front();
  // It may be a part of a secret.
  if (level->get_option_no_throw("--from-literal") != nullptr && !word.starts_with("--"))
    return "a word has no flag before it; write --from-literal 'KEY=VALUE', and see --help";
  if (word.starts_with('-'))
    return "'" + path + "' has no flag " + word.substr(0, word.find('=')) + "; see --help";
  std::vector<std::string> commands;
  for (const auto* child :
       level->get_subcommands([](auto* one) { return !one->get_group().empty(); }))
    commands.push_back(child->get_name());
  if (!commands.empty())
    return "'" + path + "' has no command '" + word + "'; it has " + join(commands, ", ");
  return "'" + word + "' needs a flag before it, such as --name; see --help";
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
  chosen->run(args);
  return EXIT_SUCCESS;
}

} // namespace troupe::cli
