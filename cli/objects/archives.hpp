#pragma once

#include "cli/client.hpp"
#include "workers/zip.hpp"

#include <memory>

// The user's files as archives, and their way into storage.

namespace troupe::cli {

[[nodiscard]] std::shared_ptr<scratch_path> temporary_folder();

/// Expands a glob. An existing path is taken literally. As in Fission, `*` matches hidden files.
[[nodiscard]] std::vector<fs::path> matches_of(const fs::path& root, const std::string& pattern);

/// A file that a Package is about to hold, inline if it is small.
class local_archive {
public:
  /// Throws if the file is empty, or is a zip that no worker would accept.
  explicit local_archive(const fs::path& file, std::shared_ptr<scratch_path> owner = {});
  explicit local_archive(const workers::zip_members& members);

  [[nodiscard]] const std::string& digest() const { return digest_; }
  /// Empty for a zip.
  [[nodiscard]] const std::string& file_name() const { return file_name_; }

  /// The value for a Package's `source` or `deployment`. Valid once the archive is stored.
  [[nodiscard]] json::object reference() const;
  void store(const client& node) const;

private:
  void read(const fs::path& file);

  std::shared_ptr<scratch_path> owner_;
  fs::path path_; ///< Empty if it is inline.
  std::string literal_;
  std::string digest_;
  std::string file_name_;
};

/// `part` is `source` or `deployment`.
[[nodiscard]] bool has_archive(const json::object& package, const char* part);

[[nodiscard]] json::object reference_to_stored(const std::string& id);
[[nodiscard]] bool is_stored(const client& node, const std::string& id);

/// Shows its progress on a terminal. Returns the id.
std::string upload(const client& node, const fs::path& file);

/// Opens the file for writing, or standard output if the name is empty.
[[nodiscard]] file_descriptor open_output(const std::string& file_name);

/// Writes the response's body. Throws unless its SHA-256 is `expected`, if that is given.
std::string save_archive(net::http_response& response, const file_descriptor& file,
                         const std::string& expected);

/// As `save_archive`, to `open_output`, which is touched only once the whole archive has passed.
void export_archive(net::http_response& response, const std::string& file_name,
                    const std::string& expected);

} // namespace troupe::cli
