#pragma once

#include "cli/command.hpp"
#include "cli/files/document.hpp"
#include "resources/kinds.hpp"
#include "workers/zip.hpp"

namespace troupe::cli {

inline constexpr std::string_view upload_scheme = "archive://";
/// Marks the objects that a spec folder owns.
inline constexpr std::string_view owner_annotation = "fission-uid";

struct spec_object {
  kind what;
  document source;
};

/// What the files of a spec folder say.
struct spec_folder {
  fs::path root;
  std::optional<document> config;
  std::map<std::string, document> uploads;
  std::vector<spec_object> objects;
  std::vector<std::string> problems; ///< Each with its file and line.

  /// Documents of `fission.io` with an unknown kind, which may be a typo for an existing object.
  std::vector<std::string> unknown_kinds;

  spec_folder() = default;
  /// Reads `--specdir`, less `--specignore`. Throws only if there is no such folder.
  explicit spec_folder(const arguments& args);

  [[nodiscard]] std::string owner_uid() const {
    return config ? text_at(config->object, {"uid"}) : "";
  }

  /// What an upload's `include` matches, less its `exclude`.
  [[nodiscard]] workers::zip_members files_of(const document& upload) const;

private:
  void add(document read);
};

/// The files that `spec_folder` reads, in order.
[[nodiscard]] std::vector<fs::path> spec_files(const arguments& args);

/// The folder that an upload's paths start from, unless it names another.
[[nodiscard]] fs::path project_root(const fs::path& spec_dir);

/// The upload that a package's `source` or `deployment` names. Empty if none.
[[nodiscard]] std::string upload_in(const json::object& package, const char* part);

} // namespace troupe::cli
