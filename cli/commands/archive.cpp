#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/archives.hpp"
#include "resources/archive_url.hpp"

namespace troupe::cli {

namespace {

std::string target_of(const arguments& args) {
  if (!is_sha256_hex(args.text("id")))
    refuse("--id must be an archive's SHA-256, as 'troupe archive list' shows it");
  return std::string{archive_query} + args.text("id");
}

void upload_file(const arguments& args) {
  const auto file = args.text("name");
  if (!fs::is_regular_file(file))
    refuse("there is no file " + file);
  say("File successfully uploaded with ID: " + upload(client{args}, file));
}

void list(const arguments& args) {
  const auto ids = client{args}.fetch({.target = "/v1/archive"});
  for (const auto& id : items_at(ids, {}))
    say(text_at(id, {}));
}

void show_url(const arguments& args) {
  (void)client{args}.open({.target = target_of(args)});
  say("URL: " + archive_url(args.text("id")));
}

void download(const arguments& args) {
  auto response = client{args}.open({.target = target_of(args)});
  const auto file = args.text(args.has("output") ? "output" : "id");
  export_archive(response, file, args.text("id"));
  say("File download complete. File name: " + file);
}

void delete_archive(const arguments& args) {
  const client node{args};
  const auto target = target_of(args);
  for (const auto& package : args.is_on("force") ? json::array{} : node.list_visible(kind::package))
    for (const auto* part : {"source", "deployment"})
      if (archive_id_in(text_at(package, {"spec", part, "url"})) == args.text("id"))
        refuse("the archive is used by Package '" + name_of(package) + "' in namespace " +
               text_at(package, {"metadata", "namespace"}) +
               "; delete that first, or pass --force");
  (void)node.fetch({"DELETE", target});
  say("Deleted archive with id: " + args.text("id"));
}

} // namespace

command archive_command() {
  const flag id{.names = "id", .help = "The archive's id, which is its SHA-256", .required = true};
  return {.names = "archive,ar",
          .help = "Manage the storage of large code",
          .children = {
              {"upload",
               "Store a file; it is pruned unless a package comes to refer to it",
               {{.names = "name", .help = "The file", .required = true}},
               upload_file},
              {"list", "List the ids", {}, list},
              {"get-url", "Print the URL by which a package refers to an archive", {id}, show_url},
              {"download",
               "Save an archive",
               {id, {"output,o", takes::text, "The file [the id]"}},
               download},
              {"delete",
               "Delete an archive",
               {id, {"force,f", takes::nothing, "Even if a package refers to it"}},
               delete_archive}}};
}

} // namespace troupe::cli
