#include "base/files.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

namespace troupe {

file_descriptor open_file(const fs::path& path, int flags, mode_t mode) {
  file_descriptor file{::open(path.c_str(), flags | O_CLOEXEC, mode)};
  if (!file)
    throw_errno("cannot open " + path.string());
  return file;
}

bool read_piece(const file_descriptor& file, std::string& content) {
  constexpr std::size_t piece_size = 65'536;
  const auto kept = content.size();
  content.resize(kept + piece_size);
  const auto got = TEMP_FAILURE_RETRY(::read(file.get(), content.data() + kept, piece_size));
  if (got < 0)
    throw_errno("cannot read");
  content.resize(kept + static_cast<std::size_t>(got));
  return got > 0;
}

void write_all(const file_descriptor& file, std::string_view bytes) {
  while (!bytes.empty()) {
    const auto written = TEMP_FAILURE_RETRY(::write(file.get(), bytes.data(), bytes.size()));
    if (written < 0)
      throw_errno("cannot write");
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

std::string read_file(const fs::path& path) {
  const auto file = open_file(path, O_RDONLY);
  std::string content;
  while (read_piece(file, content)) {
  }
  return content;
}

std::string sha256_of_file(const fs::path& path) {
  sha256 hash;
  const auto file = open_file(path, O_RDONLY);
  for (std::string piece; read_piece(file, piece); piece.clear())
    hash.add(piece);
  return hash.hex();
}

void create_file(const fs::path& path, std::string_view content, mode_t mode) {
  write_all(open_file(path, O_WRONLY | O_CREAT | O_EXCL, mode), content);
}

void commit_file(const file_descriptor& file, const fs::path& from, const fs::path& to) {
  if (fsync(file.get()) != 0 || ::rename(from.c_str(), to.c_str()) != 0 ||
      fsync(open_file(to.parent_path(), O_RDONLY | O_DIRECTORY).get()) != 0)
    throw_errno("cannot write " + to.string());
}

void replace_file(const fs::path& path, std::string_view content) {
  const scratch_path draft{path.string() + ".new"};
  const auto file = open_file(draft.get(), O_WRONLY | O_CREAT | O_TRUNC);
  write_all(file, content);
  commit_file(file, draft.get(), path);
}

void remove_tree(const fs::path& path) {
  std::error_code problem;
  fs::remove_all(path, problem);
  if (!problem)
    return;
  if (fs::is_directory(fs::symlink_status(path, problem)))
    fs::permissions(path, fs::perms::owner_all, problem);
  for (fs::recursive_directory_iterator next{path, problem}, end; !problem && next != end;
       next.increment(problem))
    if (fs::is_directory(next->symlink_status(problem)))
      fs::permissions(*next, fs::perms::owner_all, problem);
  fs::remove_all(path, problem);
}

bool is_within(const fs::path& path, const fs::path& folder) {
  const auto relative = path.lexically_normal().lexically_relative(folder.lexically_normal());
  return !relative.empty() && *relative.begin() != "..";
}

} // namespace troupe
