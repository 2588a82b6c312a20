#include "cli/projects/origin.hpp"

#include "base/text.hpp"
#include "cli/apps/source_tree.hpp"
#include "cli/specs/folder.hpp"

#include <fmt/format.h>

namespace troupe::cli {

namespace {

constexpr std::string_view origin_annotation = "troupe/origin";

/// Of a remote's URL only the owner and name count, which every clone has alike, and no login.
std::string origin_of(const fs::path& folder) {
  for (auto top = folder; top.has_relative_path(); top = top.parent_path()) {
    if (std::error_code is_unreadable; !fs::is_regular_file(top / ".git/config", is_unreadable))
      continue;
    const auto names = captures(read_file(top / ".git/config"),
                                R"(^\s*url = .*[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$)");
    if (!names.empty())
      return valid_utf8(names.front() + ':' + folder.lexically_relative(top).string());
    break;
  }
  return valid_utf8(folder.native());
}

} // namespace

void note_origin(const project_file& file, json::object& function) {
  object_at(function, {"metadata", "annotations"})[origin_annotation] = origin_of(file.folder);
}

void refuse_namesake(const project_file& file, const client& node) {
  if (file.is_named)
    return;
  for (const auto& function : node.list(kind::function)) {
    const auto& notes = value_at(function, {"metadata", "annotations"});
    if (const auto origin = text_at(notes, {origin_annotation});
        text_at(notes, {owner_annotation}) == file.owner_uid() && origin != origin_of(file.folder))
      refuse(
          fmt::format("'{0}' was deployed from {1}; if this is the same project, pass --name {0}, "
                      "and otherwise another name",
                      file.name, origin));
  }
}

} // namespace troupe::cli
