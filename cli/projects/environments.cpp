#include "cli/projects/environments.hpp"

#include "cli/output.hpp"
#include "workers/images.hpp"

#include <set>

namespace troupe::cli {

namespace {

bool fits(const json::value& env, const std::string& runtime, bool needs_builder) {
  const auto& spec = value_at(env, {"spec"});
  return workers::runtime_for_image(text_at(spec, {"runtime", "image"})) == runtime &&
         number_at(spec, {"version"}) >= 2 && value_at(spec, {"keeparchive"}) != true &&
         items_at(spec, {"runtime", "container", "command"}).empty() &&
         (!needs_builder ||
          workers::runtime_for_image(text_at(spec, {"builder", "image"}), "builder") == runtime);
}

json::object draft_environment(const arguments& args, const client& node, const std::string& name,
                               const std::string& stem) {
  auto env = node.draft(kind::environment, name);
  object_at(env, {"metadata", "annotations"})[made_by_deploy_annotation] = "true";
  const auto images = "ghcr.io/fission/" + stem;
  object_at(env, {"spec"}) = {{"version", 3}, {"poolsize", 3}, {"terminationGracePeriod", 360}};
  object_at(env, {"spec", "runtime"})["image"] = images + "-env";
  object_at(env, {"spec", "builder"}) = {{"image", images + "-builder"}, {"command", "build"}};
  json::array variables;
  for (const auto& [key, value] : args.pairs("builder-env"))
    variables.emplace_back(json::object{{"name", key}, {"value", value}});
  if (!variables.empty())
    object_at(env, {"spec", "builder", "container"}) = {{"name", "builder"},
                                                        {"env", std::move(variables)}};
  return env;
}

} // namespace

std::string choose_environment(const arguments& args, const client& node,
                               const language* written_in, bool needs_builder,
                               std::vector<json::object>& missing) {
  const std::string runtime = written_in != nullptr ? written_in->name : "binary";
  auto all = node.list(kind::environment);
  all.insert(all.end(), missing.begin(), missing.end());
  std::set<std::string> taken;
  std::set<std::string> fitting;
  for (const auto& env : all) {
    taken.insert(name_of(env));
    if (fits(env, runtime, needs_builder))
      fitting.insert(name_of(env));
  }

  const std::array usual{runtime, runtime + "-apps"};
  for (const auto& name : usual)
    if (fitting.contains(name))
      return name;
  if (fitting.size() == 1)
    return *fitting.begin();
  const auto* free = std::ranges::find_if(usual, [&](auto& name) { return !taken.contains(name); });
  if (free == usual.end())
    refuse("the environments " + usual[0] + " and " + usual[1] +
           " do not fit; name one with --env");
  missing.push_back(
      draft_environment(args, node, *free, written_in != nullptr ? written_in->stem : "binary"));
  return *free;
}

std::vector<std::string> abandoned_environments(const client& node) {
  std::set<std::string> used;
  for (const auto what : {kind::function, kind::package})
    for (const auto& object : node.list(what))
      used.insert(text_at(object, {"spec", "environment", "name"}));
  std::vector<std::string> names;
  for (const auto& env : node.list(kind::environment))
    if (members_at(env, {"metadata", "annotations"}).contains(made_by_deploy_annotation) &&
        !used.contains(name_of(env)))
      names.push_back(name_of(env));
  return names;
}

} // namespace troupe::cli
