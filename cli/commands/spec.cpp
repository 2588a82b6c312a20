#include "base/digest.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/references.hpp"
#include "cli/specs/apply.hpp"

#include <thread>

namespace troupe::cli {

namespace {

constexpr duration watch_interval = 300ms;
constexpr duration retry_pause = 2s;

constexpr const char* readme = R"(The YAML files here describe an application for Troupe.

    troupe fn create --spec ...    adds a file; so do env, pkg and route
    troupe spec validate           checks them
    troupe spec apply --wait       makes the installation match them
    troupe spec destroy            deletes what they describe

An ArchiveUploadSpec names the files of a package, from the folder above this one.
)";

void init(const arguments& args) {
  const fs::path root = args.text("specdir");
  const auto file = root / "fission-deployment-config.yaml";
  if (fs::exists(root) && (fs::exists(file) || spec_folder{args}.config))
    refuse(root.string() + " already has a DeploymentConfig");
  fs::create_directories(root);
  const json::object config{
      {"apiVersion", "fission.io/v1"},
      {"kind", "DeploymentConfig"},
      {"name", args.has("name") ? args.text("name")
                                : fs::canonical(project_root(root)).filename().string()},
      {"uid", args.text("deployid").empty() ? random_uuid() : args.text("deployid")}};
  create_file(file,
              "# The uid marks the objects that these specs own, so it must not change.\n" +
                  to_yaml(config) + '\n',
              0666);
  if (!fs::exists(root / "README"))
    create_file(root / "README", readme, 0666);
  say("Created the spec folder '" + root.string() + "'");
}

void validate(const arguments& args) {
  spec_folder specs{args};
  const auto count = specs.objects.size();
  if (args.is_on("offline")) {
    const auto ns = given_namespace(args);
    check_specs(apply_options::from(args), specs, ns.empty() ? "default" : ns, std::nullopt);
    refuse_if_any(specs.problems, "the specs have errors");
  } else {
    const spec_application checked{apply_options::from(args), client{args}, std::move(specs)};
  }
  say("Validation successful: " + std::to_string(count) + (count == 1 ? " object" : " objects"));
}

void apply_once(const arguments& args, const client& node, const interruption& check = {}) {
  spec_application application{apply_options::from(args), node, spec_folder{args}};
  application.carry_out(check);
  if ((args.is_on("wait") || args.is_on("watch")) && !args.is_on("dry-run")) {
    application.await_builds(check);
    application.warn_of_unready(kind::function);
    application.warn_of_unready(kind::http_trigger);
  }
}

/// Its fingerprint changes with any spec file, and with any file that a spec includes.
class file_watch {
public:
  explicit file_watch(const arguments& args) : args_{args} {}

  [[nodiscard]] std::string fingerprint() {
    sha256 hash;
    try {
      for (const auto& file : spec_files(args_))
        add(hash, file);
      const auto of_specs = std::exchange(hash, sha256{}).hex();
      if (std::exchange(last_of_specs_, of_specs) != of_specs)
        specs_.emplace(args_);
      hash.add(of_specs);
      for (const auto& [name, upload] : specs_.value().uploads)
        for (const auto& [member, file] : specs_.value().files_of(upload))
          add(hash, file);
    } catch (const std::exception& thrown) {
      hash.add(thrown.what());
    }
    return hash.hex();
  }

private:
  static void add(sha256& hash, const fs::path& file) {
    std::error_code is_gone;
    hash.add_parts(
        {file.native(), std::to_string(fs::file_size(file, is_gone)),
         std::to_string(fs::last_write_time(file, is_gone).time_since_epoch().count()),
         std::to_string(static_cast<unsigned>(fs::status(file, is_gone).permissions()))});
  }

  const arguments& args_;
  std::string last_of_specs_;
  std::optional<spec_folder> specs_;
};

void apply(const arguments& args) {
  const client node{args};
  if (!args.is_on("watch"))
    return apply_once(args, node);
  (void)spec_files(args);
  file_watch files{args};
  for (std::string applied, previous = files.fingerprint();;
       std::this_thread::sleep_for(watch_interval)) {
    // An editor or a checkout takes several writes, so wait until two polls agree.
    const auto current = files.fingerprint();
    if (std::exchange(previous, current) != current || std::exchange(applied, current) == current)
      continue;
    try {
      apply_once(args, node, [&] {
        if (files.fingerprint() != current)
          throw error{errc::interrupted, "the files have changed"};
      });
    } catch (const std::exception& thrown) {
      const auto why = failure_of(thrown);
      if (why.code == errc::interrupted)
        continue;
      print_error(why.message);
      if (why.code == errc::unavailable) {
        applied.clear();
        std::this_thread::sleep_for(retry_pause);
        continue;
      }
    }
    say("Watching files for changes...");
  }
}

/// For commands that must work even though a file that the specs include is gone.
spec_folder readable_specs(const arguments& args, const client& node) {
  spec_folder specs{args};
  refuse_if_any(specs.problems, "the specs cannot be read");
  for (auto& [what, source] : specs.objects)
    place_in(node.ns(), apply_options::from(args).namespaces, what, source.object);
  return specs;
}

std::set<std::string> namespaces_of(const spec_folder& specs) {
  std::set<std::string> all;
  for (const auto& one : specs.objects)
    all.insert(key_of(one.source.object).ns);
  return all;
}

void list(const arguments& args) {
  const client node{args};
  auto uid = args.text("deployid");
  std::set<std::string> namespaces;
  if (uid.empty()) {
    const auto specs = readable_specs(args, node);
    uid = specs.owner_uid();
    namespaces = namespaces_of(specs);
  }
  namespaces.insert(node.ns());
  json::array rows;
  for (auto& owned : owned_objects(node, uid, namespaces, args.is_on("all-namespaces"))) {
    owned.object["kind"] = info_of(owned.what).name;
    rows.push_back(std::move(owned.object));
  }
  print_objects(args, rows,
                {field_column("KIND", "kind"), name_column(), ready_column(), namespace_column()});
}

void destroy(const arguments& args) {
  const client node{args};
  const auto specs = readable_specs(args, node);
  rollout deletions{node};
  if (args.is_on("force"))
    for (auto& owned : owned_objects(node, specs.owner_uid(), namespaces_of(specs), true))
      deletions.add(std::move(owned));
  for (const auto& [what, source] : specs.objects) {
    const auto* stored = deletions.existing(what, key_of(source.object));
    if (stored == nullptr)
      continue;
    if (text_at(*stored, {"metadata", "annotations", owner_annotation}) != specs.owner_uid())
      warn(noun_of(what) + " '" + name_of(*stored) + "' does not belong to these specs, and stays");
    else if (!args.is_on("force"))
      deletions.add({rollout::action::remove, what, *stored});
  }
  deletions.refuse_to_remove_state();
  refuse_if_any(deletions.carry_out(), "not all was deleted");
  if (!deletions.report(false))
    say("Nothing to delete.");
}

} // namespace

command spec_command() {
  const flag folder{"specdir", takes::text, "The spec folder", "specs"};
  const flags reading{
      folder, {"specignore", takes::text, "A file in it, of patterns to skip [.specignore]"}};
  const flags checking = reading + flags{{"allowconflicts", takes::nothing,
                                          "Take over objects that the specs do not own"}};
  const flag force_namespace{"force-namespace", takes::nothing,
                             "Put every object in the current namespace"};
  return {
      .names = "spec,specs",
      .help = "Manage an application as a folder of YAML files",
      .children = {
          {"init",
           "Make a spec folder",
           {folder,
            {"name", takes::text, "The application's name [its folder's]"},
            {"deployid,id", takes::text, "The mark on the objects that it owns [a UUID]"}},
           init},
          {"validate", "Check the specs, and change nothing",
           checking + flags{force_namespace,
                            {"offline", takes::nothing, "Without asking an installation"}},
           validate},
          {"apply",
           "Make the installation match the specs",
           checking +
               flags{
                   {"wait", takes::nothing, "Follow the builds, and fail if one does"},
                   {"watch", takes::nothing, "Apply again whenever a file changes"},
                   {"delete", takes::nothing,
                    "Delete owned objects that are no longer in the specs"},
                   {"dry-run", takes::nothing, "Only say what would change"},
                   {"validation", takes::text, "With false, objects may name what the specs lack"},
                   {"commitlabel", takes::nothing, "Label each object with its git commit"},
                   {"force-namespace,force", takes::nothing, force_namespace.help}},
           apply,
           {},
           "troupe spec apply --wait"},
          {"list", "List the objects that the specs own",
           reading + list_flags() + flags{{"deployid,id", takes::text, "Their uid [the folder's]"}},
           list},
          {"destroy", "Delete the objects that the specs describe",
           reading + flags{force_namespace,
                           {"force", takes::nothing, "All that they own, in every namespace"}},
           destroy}}};
}

} // namespace troupe::cli
