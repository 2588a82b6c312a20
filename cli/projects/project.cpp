#include "cli/projects/project.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "cli/commands/app_settings.hpp"
#include "cli/commands/function_settings.hpp"
#include "cli/files/packing_filter.hpp"
#include "cli/projects/environments.hpp"
#include "cli/projects/triggers.hpp"
#include <boost/json/value_from.hpp>

namespace troupe::cli {

namespace {

/// What a build makes again, what tools and editors leave, and what is for this machine alone.
constexpr std::array never_shipped{
    ".git",         ".venv/",     "node_modules/",   "__pycache__/",  "*.pyc",     ".*_cache/",
    ".next/",       ".wrangler/", ".idea/",          ".vscode/",      ".DS_Store", "*~",
    ".*.sw[a-p]",   ".#*",        "\\#*#",           "*___jb_*___",   ".env",      ".env.local",
    ".env.*.local", ".dev.vars",  project_file_name, schema_file_name};

std::vector<std::string> ignored_lines(const json::object& settings) {
  std::vector<std::string> lines{never_shipped.begin(), never_shipped.end()};
  for (const auto& line : items_at(settings, {"exclude"}))
    lines.push_back(text_at(line, {}));
  for (const auto& line : items_at(settings, {"include"}))
    lines.push_back('!' + text_at(line, {}));
  return lines;
}

class planner {
public:
  planner(const project_file& file, const arguments& args, const client& node)
      : file_{file}, args_{args}, node_{node} {}

  project plan() {
    if (!file_.source) {
      add_function_from_flags();
      return std::move(result_);
    }
    for (const auto& one : project_flags())
      if (args_.has(one.name()))
        refuse("--" + one.name() + " is for a project without a " + project_file_name +
               "; say it in that file instead");
    for (const auto& one : file_.functions)
      add_function_from_file(one.key(), one.value().as_object());
    return std::move(result_);
  }

private:
  /// Starts from what the last deploy left, so that only what the flags and files say is changed.
  void add_function_from_flags() {
    const auto last_deployed = [&](kind what) {
      const auto stored = node_.find(what, file_.name);
      return stored && text_at(*stored, {"metadata", "annotations", owner_annotation}) ==
                           file_.owner_uid()
                 ? as_authored(what, *stored)
                 : node_.draft(what, file_.name);
    };
    auto function = last_deployed(kind::function);
    const auto choices = remember_choices(args_, function);
    const auto origin = "function " + file_.name;
    const auto entry = add_code(function, choices, origin);
    for (const auto& given : args_.texts("volume"))
      store_volume(given, object_at(function, {"spec"}));
    store_keys(args_, object_at(function, {"spec"}));
    store_function_settings(args_, node_, function);
    choose_time_limit(function);
    auto route =
        route_from_flags(args_, node_, last_deployed(kind::http_trigger), usual_methods(function));
    result_.functions.push_back({{std::move(function), origin},
                                 {{kind::http_trigger, {std::move(route), "route " + file_.name}}},
                                 describe(entry)});
  }

  void add_function_from_file(const std::string& name, const json::object& settings) {
    const auto field = "functions." + name;
    try {
      auto function = node_.draft(kind::function, name);
      const auto origin = file_.source->origin_of(field);
      const auto entry = add_code(function, settings, origin);
      store_settings(settings, object_at(function, {"spec"}));
      choose_time_limit(function);
      auto triggers =
          triggers_from_file(*file_.source, name, settings, node_, usual_methods(function));
      result_.functions.push_back(
          {{std::move(function), origin}, std::move(triggers), describe(entry)});
    } catch (const error& problem) {
      if (problem.code() != errc::bad_request)
        throw;
      refuse(file_.source->locate(field, problem.what()));
    }
  }

  /// Finds the function's entry point, and gives it a package and an environment.
  entry_point add_code(json::object& function, const json::object& settings,
                       const std::string& origin) {
    const auto path = (fs::path{text_at(settings, {"path"})} / ".").lexically_normal();
    const auto folder = file_.folder / path;
    if (!fs::is_directory(folder))
      refuse("there is no folder " + path.string());
    auto files = files_to_ship(folder, settings);
    auto entry = choose_entry_point(files, {.handler = text_at(settings, {"handler"}),
                                            .name = text_at(settings, {"entry"}),
                                            .run = text_at(settings, {"run"}),
                                            .port = number_at(settings, {"port"}),
                                            .fallback = text_at(settings, {"fallback"}),
                                            .build_command = text_at(settings, {"build"})});
    const auto is_built = needs_build(files, entry);
    auto environment = text_at(settings, {"environment"});
    if (environment.empty() && (is_built || entry.handler != "static"))
      environment = choose_environment(args_, node_, entry.written_in, is_built,
                                       result_.missing_environments);

    const auto ignored = ignored_lines(settings);
    const auto recipe = sha256{}
                            .add_parts({path.native(), environment, entry.build_command,
                                        join(ignored, "\n"), is_built ? "source" : ""})
                            .hex();
    const auto name = file_.source ? file_.name + '-' + recipe.substr(0, 6) : file_.name;
    auto package = node_.draft(kind::package, name);
    auto& package_spec = object_at(package, {"spec"});
    package_spec["environment"] = {{"namespace", node_.ns()}, {"name", environment}};
    package_spec[is_built ? "source" : "deployment"] = {{"type", "url"},
                                                        {"url", std::string{upload_scheme} + name}};
    if (!entry.build_command.empty())
      package_spec["buildcmd"] = entry.build_command;

    auto& spec = object_at(function, {"spec"});
    spec["environment"] = package_spec["environment"];
    object_at(spec, {"package"})["packageref"] = {{"namespace", node_.ns()}, {"name", name}};
    object_at(spec, {"InvokeStrategy"})["StrategyType"] = "execution";
    store_entry_point(entry, spec);

    const json::object upload{{"name", name},
                              {"rootdir", folder.string()},
                              {"include", "."},
                              {"exclude", json::value_from(ignored)}};
    result_.packages.try_emplace(name, project_package{{std::move(package), origin},
                                                       {upload, origin},
                                                       std::move(files),
                                                       entry.written_in,
                                                       is_built});
    return entry;
  }

  const project_file& file_;
  const arguments& args_;
  const client& node_;
  project result_;
};

} // namespace

project plan_project(const project_file& file, const arguments& args, const client& node) {
  return planner{file, args, node}.plan();
}

spec_folder empty_specs(const std::string& name, const std::string& owner_uid) {
  spec_folder specs;
  specs.config.emplace(json::object{{"name", name}, {"uid", owner_uid}}, name);
  return specs;
}

apply_options options_for_projects() {
  return {.checks_references = false,
          .zips_lone_files = true,
          .refusal = "nothing was deployed",
          .build_failure = "the build failed"};
}

source_tree files_to_ship(const fs::path& folder, const json::object& settings) {
  return source_tree{packing_filter{folder, ignored_lines(settings)}.members_of({folder / "."})};
}

} // namespace troupe::cli
