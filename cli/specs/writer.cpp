#include "cli/specs/writer.hpp"

#include "base/text.hpp"
#include "cli/client.hpp"
#include "cli/output.hpp"
#include "cli/specs/validation.hpp"

#include <fcntl.h>

namespace troupe::cli {

namespace {

void drop_empty_namespaces(json::value& value) {
  if (auto* members = value.if_object()) {
    if (value_at(value, {"namespace"}) == "")
      members->erase("namespace");
    for (auto& member : *members)
      drop_empty_namespaces(member.value());
  } else if (auto* items = value.if_array()) {
    for (auto& item : *items)
      drop_empty_namespaces(item);
  }
}

} // namespace

spec_writer::spec_writer(const arguments& args)
    : root_{args.text("specdir")}, only_prints_{args.is_on("dry")} {
  if (only_prints_ && !fs::exists(root_))
    return;
  spec_folder specs{args};
  if (!only_prints_)
    refuse_if_any(specs.problems, "nothing was written, since the specs have errors");
  for (auto& [what, source] : specs.objects) {
    files_[{what, key_of(source.object)}] = source.file();
    objects_.emplace_back(what, std::move(source.object));
  }
}

json::array spec_writer::list(kind what) const {
  json::array found;
  for (const auto& [one, object] : objects_)
    if (one == what)
      found.push_back(object);
  return found;
}

json::object spec_writer::get(kind what, const object_key& key) const {
  for (const auto& [one, object] : objects_)
    if (const auto other = key_of(object);
        one == what && other.name == key.name &&
        (other.ns == key.ns || other.ns.empty() || key.ns.empty()))
      return object;
  throw error{errc::not_found,
              "the specs have no " + std::string{info_of(what).name} + " '" + key.name + "'"};
}

json::object spec_writer::write(kind what, json::object object, bool only_check) {
  const auto subject = std::string{info_of(what).name} + " '" + name_of(object) + "'";
  const auto read = read_spec(what, object, std::nullopt);
  if (const auto* blocker = read->blocker())
    refuse(subject + " is invalid: " + blocker->text());
  if (!only_prints_ && files_.contains({what, key_of(object)}))
    refuse(subject + " already exists in " + files_.at({what, key_of(object)}) +
           "; edit that instead");
  if (only_check)
    return object;

  json::value written = object;
  drop_empty_namespaces(written);
  auto documents = std::exchange(uploads_, {});
  documents.push_back(to_yaml(written));
  const auto text = "---\n" + join(documents, "\n---\n");
  if (only_prints_) {
    say(text);
  } else {
    // The file may hold a namesake from another namespace.
    const auto file = root_ / (std::string{info_of(what).file_stem} + name_of(object) + ".yaml");
    const auto* const gap = fs::exists(file) ? "\n" : "";
    write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND, 0666), gap + text + '\n');
    say("Saving " + subject + " to '" + file.string() + "'");
  }
  objects_.emplace_back(what, object);
  return object;
}

json::object spec_writer::add_upload(const std::string& name,
                                     const std::vector<std::string>& patterns,
                                     const std::vector<std::string>& exclusions) {
  const auto base = fs::absolute(project_root(root_)).lexically_normal();
  json::array include;
  for (const fs::path pattern : patterns) {
    auto path = fs::absolute(pattern).lexically_normal().lexically_relative(base);
    if (pattern.filename() == "." && path != ".")
      path /= "."; // A final dot means the folder's content.
    include.emplace_back(path.string());
  }
  json::object upload{{"kind", "ArchiveUploadSpec"}, {"name", name}, {"include", include}};
  if (!exclusions.empty())
    upload["exclude"] = json::array(exclusions.begin(), exclusions.end());
  uploads_.push_back(to_yaml(upload));
  return {{"type", "url"}, {"url", std::string{upload_scheme} + name}};
}

} // namespace troupe::cli
