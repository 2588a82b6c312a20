#pragma once

#include "cli/objects/archives.hpp"

#include <set>

namespace troupe::cli {

/// An installation's objects, with its archives in a temporary folder.
///
/// As a file it is a zip of `troupe-dump.json`, which holds `version` and `objects`, of
/// `archives/SHA256`, and of `ledger.jsonl`.
class snapshot {
public:
  std::vector<std::pair<kind, json::object>> objects;

  /// Also reads the files of Fission's `upgrade dump` and `tpr2crd dump`.
  [[nodiscard]] static snapshot read(const fs::path& file);

  /// Writes the file atomically, and readable by its owner alone.
  void write(const fs::path& file) const;

  /// Each returns the value for a package's `source` or `deployment`.
  json::object add_code(std::string_view content);
  json::object add_archive(net::http_response& response, const std::string& checksum);

  [[nodiscard]] const std::set<std::string>& archive_ids() const { return archive_ids_; }
  [[nodiscard]] fs::path path_of(const std::string& id) const { return root() / "archives" / id; }
  /// It exists only if there are stored calls or state.
  [[nodiscard]] fs::path ledger_file() const { return root() / "ledger.jsonl"; }

private:
  [[nodiscard]] fs::path root() const { return folder_->get() / "dump"; }
  json::object keep(const fs::path& draft, const std::string& id);
  void unpack(const fs::path& file);

  std::shared_ptr<scratch_path> folder_ = temporary_folder();
  std::set<std::string> archive_ids_;
};

/// Tells the user of something that a dump or a restore leaves behind.
void report_loss(const std::string& what);

} // namespace troupe::cli
