#include "cli/dumps/snapshot.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "cli/dumps/legacy.hpp"
#include "cli/files/text_file.hpp"
#include "cli/output.hpp"
#include "resources/resources.hpp"

#include <fcntl.h>

#include <algorithm>
#include <limits>

namespace troupe::cli {

namespace {

/// A dump without a ledger keeps the first version, so that every release can restore it.
constexpr std::int64_t first_version = 1;
constexpr std::int64_t version_with_ledger = 2;
constexpr const char* index_name = "troupe-dump.json";
constexpr std::uint64_t max_index_mebibytes = 2048;
constexpr workers::unpack_limits max_content{1ULL << 40U, 1'000'000};

json::value read_json(const fs::path& file, const fs::path& shown) {
  const auto text = read_text_file(file, max_index_mebibytes);
  try {
    return parse_json_cut_at(text, max_json_depth + 2);
  } catch (const error& problem) {
    refuse(shown.string() + " is no dump, or is cut short: " + problem.what());
  }
}

} // namespace

snapshot snapshot::read(const fs::path& file) {
  snapshot result;
  if (workers::is_zip_file(file))
    result.unpack(file);
  else if (!read_legacy_file(read_json(file, file), result))
    refuse(file.string() +
           " is no dump of Troupe's, nor of 'fission upgrade' or 'fission tpr2crd'");
  return result;
}

void snapshot::unpack(const fs::path& file) {
  try {
    workers::unpack_zip(file, root(), max_content);
  } catch (const error& problem) {
    refuse(file.string() + ": " + problem.what());
  }
  if (!fs::exists(root() / index_name))
    refuse(file.string() + " is a zip, but no dump: it has no " + index_name);
  const auto index = read_json(root() / index_name, file);
  if (const auto version = number_at(index, {"version"});
      version < first_version || version > version_with_ledger)
    refuse(file.string() + " is a dump of version " + std::to_string(version) +
           ", and this release reads up to version " + std::to_string(version_with_ledger) +
           "; restore it with the release that made it, or a newer one");

  for (const auto& object : items_at(index, {"objects"})) {
    const auto* info = find_kind(&kind_info::name, text_at(object, {"kind"}));
    if (info == nullptr)
      report_loss(text_at(object, {"kind"}) + " '" + name_of(object) +
                  "', whose kind this release lacks");
    else
      objects.emplace_back(info->id, object.as_object());
  }
  fs::create_directory(root() / "archives");
  for (const auto& entry : fs::directory_iterator{root() / "archives"}) {
    const auto id = entry.path().filename().string();
    if (sha256_of_file(entry.path()) != id)
      refuse(file.string() + " is damaged: the archive " + id + " fails its checksum");
    archive_ids_.insert(id);
  }
}

void snapshot::write(const fs::path& file) const {
  json::array all;
  for (const auto& [what, object] : objects)
    all.push_back(object);
  fs::create_directories(root());
  const auto version = fs::exists(ledger_file()) ? version_with_ledger : first_version;
  replace_file(root() / index_name,
               to_pretty_json(json::object{{"version", version}, {"objects", std::move(all)}}) +
                   '\n');
  if (file.has_parent_path() && !fs::is_directory(file.parent_path()))
    refuse("there is no folder " + file.parent_path().string() + "; create it first");
  const scratch_path draft{file.string() + ".part-" + random_hex(4)};
  const auto handle = open_file(draft.get(), O_WRONLY | O_CREAT | O_EXCL);
  workers::pack_zip(workers::members_of({root() / "."}), draft.get());
  commit_file(handle, draft.get(), fs::absolute(file));
}

json::object snapshot::add_code(std::string_view content) {
  if (content.size() < max_literal_bytes)
    return {{"type", "literal"}, {"literal", base64_encode(content)}};
  const auto draft = folder_->get() / "draft";
  replace_file(draft, content);
  return keep(draft, sha256{}.add(content).hex());
}

json::object snapshot::add_archive(net::http_response& response, const std::string& checksum) {
  const auto draft = folder_->get() / "draft";
  return keep(draft, save_archive(response, open_output(draft), checksum));
}

json::object snapshot::keep(const fs::path& draft, const std::string& id) {
  fs::create_directories(path_of(id).parent_path());
  fs::rename(draft, path_of(id));
  archive_ids_.insert(id);
  return reference_to_stored(id);
}

void report_loss(const std::string& what) {
  warn("not carried over: " + what);
}

} // namespace troupe::cli
