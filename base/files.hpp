#pragma once

#include "base/file_descriptor.hpp"

#include <sys/types.h>

#include <filesystem>
#include <string>
#include <string_view>

// Files, with errors that name the path.
namespace troupe {

namespace fs = std::filesystem;

/// Always close-on-exec.
[[nodiscard]] file_descriptor open_file(const fs::path& path, int flags, mode_t mode = 0600);

/// Appends the next piece. Returns false at the end.
[[nodiscard]] bool read_piece(const file_descriptor& file, std::string& content);

void write_all(const file_descriptor& file, std::string_view bytes);

[[nodiscard]] std::string read_file(const fs::path& path);

[[nodiscard]] std::string sha256_of_file(const fs::path& path);

/// Fails if the file exists.
void create_file(const fs::path& path, std::string_view content, mode_t mode);

/// Syncs `file` and renames it, so that even a power cut leaves all of it at `to`, or none.
void commit_file(const file_descriptor& file, const fs::path& from, const fs::path& to);

/// Replaces the file atomically. Only its owner may read it.
void replace_file(const fs::path& path, std::string_view content);

/// Also removes folders that a function made unwritable. Never throws.
void remove_tree(const fs::path& path);

/// Whether `path` is `folder` or below it, going by the text alone.
[[nodiscard]] bool is_within(const fs::path& path, const fs::path& folder);

/// A file or folder that is removed with this object.
class scratch_path {
public:
  explicit scratch_path(fs::path path) : path_{std::move(path)} {}
  scratch_path(const scratch_path&) = delete;
  scratch_path& operator=(const scratch_path&) = delete;
  ~scratch_path() { remove_tree(path_); }

  [[nodiscard]] const fs::path& get() const { return path_; }

private:
  fs::path path_;
};

} // namespace troupe
