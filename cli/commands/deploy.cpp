// `deploy` and `destroy`.

#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/objects/functions.hpp"
#include "cli/output.hpp"
#include "cli/projects/environments.hpp"
#include "cli/projects/origin.hpp"
#include "cli/projects/project.hpp"
#include "cli/projects/triggers.hpp"
#include "resources/versions.hpp"

namespace troupe::cli {

namespace {

client client_for(const arguments& args, const project_file& file) {
  if (args.has("namespace") && !file.ns.empty() && args.text("namespace") != file.ns)
    refuse("the stage " + args.text("stage") + " is in the namespace " + file.ns +
           "; leave out --namespace");
  auto node = file.ns.empty() ? client{args} : client{args}.in(file.ns);
  refuse_namesake(file, node);
  return node;
}

/// Empty without `--canary`.
std::string pace_of(const arguments& args) {
  if (!args.is_on("canary")) {
    if (args.has("canary-step") || args.has("canary-interval") || args.has("canary-threshold"))
      refuse("--canary-step, --canary-interval and --canary-threshold need --canary");
    return {};
  }
  const auto pace = canary_pace::from_text("step=" + args.text("canary-step") +
                                           ",interval=" + args.text("canary-interval") +
                                           ",threshold=" + args.text("canary-threshold"));
  if (!pace)
    refuse("--canary-step must be from 1 to 100, --canary-threshold at most 100, and "
           "--canary-interval at least 1s");
  return pace->text();
}

/// A version takes its pace from its function, which must have it before the package changes.
void set_pace(const client& node, const project& plan, const std::string& pace) {
  for (const auto& function : plan.functions) {
    const auto name = name_of(function.object.object);
    if (const auto stored = node.find(kind::function, name);
        stored && text_at(*stored, {"metadata", "annotations", canary_annotation}) != pace)
      node.update(kind::function, name, [&](json::object& changed) {
        auto& notes = object_at(changed, {"metadata", "annotations"});
        notes.erase(canary_annotation);
        if (!pace.empty())
          notes[canary_annotation] = pace;
      });
  }
}

spec_folder specs_of(const project_file& file, const project& plan, const std::string& pace) {
  auto specs = empty_specs(file.name, file.owner_uid());
  for (const auto& [name, package] : plan.packages) {
    specs.objects.push_back({kind::package, package.object});
    specs.uploads.emplace(name, package.upload);
  }
  for (const auto& function : plan.functions) {
    specs.objects.push_back({kind::function, function.object});
    note_origin(file, specs.objects.back().source.object);
    if (!pace.empty())
      object_at(specs.objects.back().source.object,
                {"metadata", "annotations"})[canary_annotation] = pace;
    specs.objects.insert(specs.objects.end(), function.triggers.begin(), function.triggers.end());
  }
  return specs;
}

void load_all(const client& node, const project& plan) {
  std::vector<std::string> failures;
  for (const auto& function : plan.functions) {
    const auto name = name_of(function.object.object);
    try {
      await_load(node, name, "function '" + name + "'");
    } catch (const error& problem) {
      if (problem.code() != errc::load_failed)
        throw;
      failures.emplace_back(problem.what());
    }
  }
  if (!failures.empty())
    refuse(join(failures, "\n  "));
}

void print_urls(const client& node, const project& plan) {
  const auto router = find_router(node);
  for (const auto& function : plan.functions)
    for (const auto& [what, trigger] : function.triggers)
      if (what == kind::http_trigger)
        say(name_of(function.object.object) + " serves at " + url_of(trigger.object, router));
}

void deploy(const arguments& args) {
  const auto pace = pace_of(args);
  const project_file file{args};
  const auto node = client_for(args, file);
  const auto plan = plan_project(file, args, node);
  for (const auto& function : plan.functions)
    say(name_of(function.object.object) + ": " + function.summary);
  if (fs::exists(file.folder / ".env") && std::ranges::none_of(plan.packages, [](const auto& one) {
        return one.second.files.has(".env");
      }))
    warn(".env is only for 'troupe dev', and is not shipped; see \"Variables and secrets\" in "
         "docs/apps.md");

  if (args.has("builder-env") && plan.missing_environments.empty())
    warn("--builder-env is only for a new environment; change one with 'troupe env update'");

  auto options = options_for_projects();
  options.deletes = true;
  options.takes_over = args.is_on("allowconflicts");
  options.is_dry_run = args.is_on("dry-run");
  spec_application application{options, node,
                               specs_of(file, plan, args.is_on("dry-run") ? "" : pace)};
  for (const auto& env : plan.missing_environments) {
    if (!options.is_dry_run)
      node.create(kind::environment, env);
    say(std::string{"1 environment "} + (options.is_dry_run ? "would be " : "") +
        "created: " + name_of(env));
  }
  if (options.is_dry_run)
    return application.carry_out();
  set_pace(node, plan, pace);
  const auto applied = attempt([&] {
    application.carry_out();
    return true;
  });
  if (!pace.empty())
    set_pace(node, plan, "");
  value_of(applied);
  application.await_builds();
  load_all(node, plan);
  application.warn_of_unready(kind::http_trigger);
  print_urls(node, plan);
}

void destroy(const arguments& args) {
  const project_file file{args};
  const auto node = client_for(args, file);
  rollout deletions{node};
  std::set<std::string> volumes;
  for (auto& owned : owned_objects(node, file.owner_uid(), {node.ns()}, false)) {
    for (const auto& one : items_at(owned.object, {"spec", "volumes"}))
      volumes.insert(text_at(one, {"name"}));
    deletions.add(std::move(owned));
  }
  const auto is_dry_run = args.is_on("dry-run");
  deletions.refuse_to_remove_state();
  if (!is_dry_run)
    refuse_if_any(deletions.carry_out(), "not all was deleted");
  if (!deletions.report(is_dry_run))
    say("Nothing of '" + file.name + "' is deployed in the namespace " + node.ns() +
        (file.source && file.source->object.contains("stages") && !args.has("stage")
             ? "; name a stage with --stage."
             : "."));
  if (is_dry_run)
    return;
  for (const auto& name : abandoned_environments(node)) {
    node.remove(kind::environment, name);
    say("1 environment deleted: " + name);
  }
  for (const auto& name : volumes)
    say("The volume '" + name + "' keeps its data; docs/apps.md says how to delete it.");
}

flags choosing_flags() {
  return {{"name", takes::text, "The project's name [its file's, or its folder's]"},
          {"stage", takes::text, "One of the stages in troupe.yaml"},
          {"dry-run", takes::nothing, "Only say what would change"}};
}

} // namespace

command deploy_command() {
  return {
      .names = "deploy",
      .help = "Build and serve the app in a folder",
      .options =
          choosing_flags() + project_flags() +
          flags{{"builder-env", takes::texts,
                 "A variable for a new environment's builds, as KEY=VALUE"},
                {"canary", takes::nothing,
                 "Move calls to the new version in steps, and back if it fails them"},
                {"canary-step", takes::number, "The percentage of calls to move each time", "20"},
                {"canary-interval", takes::text, "The time between steps", "30s"},
                {"canary-threshold", takes::number, "The percentage of failures to tolerate", "10"},
                {"allowconflicts", takes::nothing, "Take over objects that it did not make"}},
      .run = deploy,
      .example = "cd my-app && troupe deploy",
      .operands = "[DIR]"};
}

command destroy_command() {
  return {.names = "destroy",
          .help = "Delete what 'troupe deploy' made of a folder",
          .options = choosing_flags(),
          .run = destroy,
          .operands = "[DIR]"};
}

} // namespace troupe::cli
