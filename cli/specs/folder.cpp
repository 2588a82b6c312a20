#include "cli/specs/folder.hpp"

#include "base/text.hpp"
#include "cli/files/packing_filter.hpp"
#include "cli/objects/archives.hpp"
#include "cli/output.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

path_patterns ignored_in(const fs::path& root, const arguments& args) {
  const auto file = root / (args.has("specignore") ? args.text("specignore") : ".specignore");
  if (fs::exists(file) || !args.has("specignore"))
    return path_patterns::read(file);
  if (!fs::exists(args.text("specignore")))
    refuse("--specignore: there is no file " + args.text("specignore"));
  return path_patterns::read(args.text("specignore"));
}

bool is_spec_file(const fs::path& path) {
  const auto extension = path.extension().string();
  // macOS leaves a `._` file beside each one that it copies, and Emacs a `.#` link.
  const auto name = path.filename().string();
  return !name.starts_with("._") && !name.starts_with(".#") &&
         (equal_ignoring_case(extension, ".yaml") || equal_ignoring_case(extension, ".yml") ||
          equal_ignoring_case(extension, ".json"));
}

std::vector<std::string> texts_at(const document& upload, const char* key) {
  const auto& given = value_at(upload.object, {key});
  if (given.is_string())
    return {text_at(given, {})};
  std::vector<std::string> texts;
  for (const auto& item : items_at(given, {}))
    texts.push_back(text_at(item, {}));
  return texts;
}

} // namespace

std::vector<fs::path> spec_files(const arguments& args) {
  const fs::path root = args.text("specdir");
  if (!fs::is_directory(root))
    refuse("there is no spec folder " + root.string() +
           "; make one with 'troupe spec init', or name another with --specdir");
  const auto ignored = ignored_in(root, args);
  std::vector<fs::path> files;
  for (fs::recursive_directory_iterator entry{root}, end; entry != end; ++entry) {
    if (ignored.cover(entry->path().lexically_relative(root), entry->is_directory()))
      entry.disable_recursion_pending();
    else if (!entry->is_directory() && is_spec_file(entry->path()))
      files.push_back(entry->path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

spec_folder::spec_folder(const arguments& args) : root{args.text("specdir")} {
  for (const auto& file : spec_files(args)) {
    try {
      for (auto& read : read_documents(file))
        add(std::move(read));
    } catch (const error& problem) {
      problems.emplace_back(problem.what());
    }
  }
  if (!config && problems.empty())
    problems.push_back(root.string() +
                       ": there is no DeploymentConfig; add one with 'troupe spec init'");
}

void spec_folder::add(document read) {
  const auto name = read.kind_name();
  const auto* info = find_kind(&kind_info::name, name);
  if (name == "DeploymentConfig") {
    if (config)
      problems.push_back(
          read.locate("kind", "is a second DeploymentConfig, after that in " + config->file()));
    else if (text_at(read.object, {"uid"}).empty())
      problems.push_back(read.locate("uid", "is required"));
    config = std::move(read);
  } else if (name == "ArchiveUploadSpec") {
    const auto upload = text_at(read.object, {"name"});
    if (upload.empty())
      problems.push_back(read.locate("name", "is required"));
    else if (const auto [first, is_new] = uploads.emplace(upload, read); !is_new)
      problems.push_back(read.locate("name", "the archive '" + upload + "' is already defined in " +
                                                 first->second.file()));
  } else if (info != nullptr && info->has_status()) {
    objects.push_back({info->id, std::move(read)});
  } else if (name.empty() && (read.object.contains("apiVersion") || read.object.contains("spec"))) {
    // Skipping the document would let --delete remove the object that it describes.
    problems.push_back(read.locate("kind", "is required"));
  } else {
    if (text_at(read.object, {"apiVersion"}).starts_with("fission.io/"))
      unknown_kinds.push_back(
          read.locate("kind", name + " is unknown; correct it, or list the file in .specignore"));
    warn(read.locate("kind", name.empty() ? "there is none, so this is skipped"
                                          : name + " is not applied from specs, and is skipped"));
  }
}

workers::zip_members spec_folder::files_of(const document& upload) const {
  // Fission starts from the working folder for a `rootdir`, and for a zip that is named alone.
  const fs::path given = text_at(upload.object, {"rootdir"});
  const auto patterns = texts_at(upload, "include");
  auto base = (!given.empty() && fs::is_directory(given) ? given : project_root(root) / given)
                  .lexically_normal();
  if (patterns.size() == 1 && !fs::exists(base / patterns.front()) &&
      fs::is_regular_file(patterns.front()) && workers::is_zip_file(patterns.front()))
    base = ".";
  packing_filter filter{base, texts_at(upload, "exclude")};
  std::vector<fs::path> matches;
  for (const auto& pattern : patterns) {
    const auto found = matches_of(base, pattern);
    if (found.empty())
      warn(upload.locate("include", "no file matches '" + pattern + "'"));
    matches.insert(matches.end(), found.begin(), found.end());
    filter.note_named(base / pattern);
  }
  auto members = filter.members_of(matches);
  filter.report();
  if (members.empty())
    refuse("no file matches in " + fs::absolute(base).lexically_normal().string());
  return members;
}

fs::path project_root(const fs::path& spec_dir) {
  return (spec_dir / "..").lexically_normal();
}

std::string upload_in(const json::object& package, const char* part) {
  const auto url = text_at(package, {"spec", part, "url"});
  return url.starts_with(upload_scheme) ? url.substr(upload_scheme.size()) : "";
}

} // namespace troupe::cli
