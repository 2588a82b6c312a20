#include "base/digest.hpp"
#include "cli/commands/commands.hpp"
#include "cli/dev/dev_session.hpp"
#include "cli/dev/folder_watch.hpp"
#include "cli/dev/private_node.hpp"
#include "cli/output.hpp"
#include "local/data_dir.hpp"

#include <sys/stat.h>

namespace troupe::cli {

namespace {

constexpr duration log_interval = 50ms;

/// Outside the project, and kept between runs, for its volumes and dependencies.
fs::path home_of(const fs::path& project) {
  const auto root = local::data_dir::default_root().replace_filename("troupe-dev");
  if (fs::create_directories(root))
    fs::permissions(root, fs::perms::owner_all);
  return fs::canonical(root) /
         (name_of_folder(project) + '-' + sha256{}.add(project.native()).hex().substr(0, 8));
}

/// Watches come first, so that no change is missed while the files are read.
void reload(const arguments& args, folder_watch& files, dev_session& session) {
  try {
    files.cover(project_folder(args));
    project_file file{args};
    for (auto& function : file.functions) {
      files.cover(file.folder / text_at(function.value(), {"path"}));
      for (const auto* key : {"host", "environment"}) // These belong to another installation.
        function.value().as_object().erase(key);
    }
    session.reload(file);
  } catch (const std::exception& thrown) {
    if (private_node::is_ending())
      return;
    print_error(thrown.what());
    say(session.has_routes() ? "The last good code still serves. Watching for changes."
                             : "Watching for changes.");
  }
}

void develop(const arguments& args) {
  for (const std::string name :
       {"secret", "configmap", "env-from-secret", "env-from-configmap", "env"})
    if (args.has(name))
      refuse("--" + name + " names an object, and a private node has none; put variables in .env");
  const auto home = home_of(project_folder(args));
  const auto dependencies = home / "dependencies";
  umask(022); // Workers may be another user.
  fs::create_directories(dependencies);
  folder_watch files;
  const private_node node{home / "node", args.text("listen"), dependencies};
  dev_session session{args, node.connect(), dependencies};
  for (;;) {
    reload(args, files, session);
    while (!files.has_changed(log_interval)) {
      try {
        session.print_logs();
        session.delete_retired();
      } catch (const error&) {
        if (!private_node::is_ending())
          throw;
      }
    }
  }
}

} // namespace

command dev_command() {
  return {.names = "dev",
          .help = "Serve the app in a folder on a private node, and reload it on every save",
          .options =
              flags{{"listen", takes::text, "The address that it is served on", "127.0.0.1:8888"},
                    {"stage", takes::text, "Take the variables of this stage in troupe.yaml"}} +
              project_flags(),
          .run = develop,
          .example = "cd my-app && troupe dev",
          .inherits_flags = false,
          .operands = "[DIR]"};
}

} // namespace troupe::cli
