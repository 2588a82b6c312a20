#include "cli/dev/dev_code.hpp"

#include "base/digest.hpp"
#include "cli/commands/code.hpp"
#include "cli/objects/references.hpp"
#include "resources/handlers.hpp"

namespace troupe::cli {

namespace {

bool only_needs_dependencies(const project& plan, const project_package& package) {
  const auto is_loaded_by_runtime = [&](const project_function& one) {
    const auto& spec = value_at(one.object.object, {"spec"});
    const auto* handler = find_handler(text_at(spec, {"handler"}));
    return text_at(spec, {"package", "packageref", "name"}) != name_of(package.object.object) ||
           (handler != nullptr && handler->server == served_by::runtime);
  };
  return package.written_in != nullptr && !package.written_in->build_reads_code(package.files) &&
         text_at(package.object.object, {"spec", "buildcmd"}).empty() &&
         std::ranges::all_of(plan.functions, is_loaded_by_runtime);
}

} // namespace

dev_code::prepared dev_code::prepare(const project& plan, const std::string& package_name) {
  const auto& package = plan.packages.at(package_name);
  if (package.needs_build && !only_needs_dependencies(plan, package))
    return {members_at(build(package), {"spec", "deployment"}), std::nullopt};
  const local_archive own_files{package.files.members()};
  own_files.store(node_);
  return {own_files.reference(), package.needs_build
                                     ? std::optional{environment_with_dependencies(package)}
                                     : std::nullopt};
}

/// The package keeps its name from save to save, and with that its build cache.
json::object dev_code::build(const project_package& package) const {
  const auto name = name_of(package.object.object);
  auto specs = empty_specs(name, "troupe-dev-builds");
  specs.objects.push_back({kind::package, package.object});
  specs.uploads.emplace(name, package.upload);
  auto options = options_for_projects();
  options.is_quiet = true;
  spec_application application{options, node_, std::move(specs)};
  application.carry_out();
  application.await_builds();
  return node_.get(kind::package, name);
}

json::object dev_code::environment_with_dependencies(const project_package& package) const {
  sha256 hash;
  for (const auto& name : manifests_of(package.files, *package.written_in))
    if (const auto& path = package.files.members().at(name); fs::is_regular_file(path))
      hash.add_parts({name, read_file(path)});
  const auto name = "dev-" + hash.hex().substr(0, 12);

  const auto folder = dependencies_dir_ / name;
  if (!fs::exists(folder)) {
    const scratch_path zip{folder.string() + ".zip"};
    const scratch_path draft{folder.string() + ".draft"};
    write_archive(node_, build(package), "deployment", zip.get());
    remove_tree(draft.get());
    workers::unpack_zip(zip.get(), draft.get(), {});
    // Or a file that the user has deleted could still be imported.
    for (const auto& [own, path] : package.files.members())
      if (!fs::is_directory(draft.get() / own))
        fs::remove(draft.get() / own);
    fs::rename(draft.get(), folder);
  }

  auto env = node_.draft(kind::environment, name);
  env["spec"] =
      node_.get(kind::environment, text_at(package.object.object, {"spec", "environment", "name"}))
          .at("spec");
  object_at(env, {"spec"})["poolsize"] = 2;
  object_at(env, {"spec", "runtime", "container"}) = {
      {"name", name},
      {"env",
       json::array(1, json::object{{"name", "TROUPE_DEPENDENCIES"}, {"value", folder.string()}})}};
  return env;
}

void dev_code::keep_only(const std::set<std::string>& environments) const {
  for (const auto& entry : fs::directory_iterator{dependencies_dir_})
    if (!environments.contains(entry.path().filename()))
      remove_tree(entry.path());
}

} // namespace troupe::cli
