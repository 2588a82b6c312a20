#include "cli/objects/archives.hpp"

#include "base/url.hpp"
#include "net/blocking/download.hpp"
#include "resources/archive_url.hpp"
#include "resources/resources.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <limits>

namespace troupe::cli {

namespace {

constexpr auto unlimited = std::numeric_limits<std::uint64_t>::max();

class progress_line {
public:
  explicit progress_line(std::uint64_t total) : total_{std::max<std::uint64_t>(total, 1)} {}
  progress_line(const progress_line&) = delete;
  progress_line& operator=(const progress_line&) = delete;
  ~progress_line() {
    if (shown_)
      std::cerr << '\n';
  }

  void add(std::size_t bytes) {
    done_ += bytes;
    const auto percent = done_ * 100 / total_;
    if (is_terminal_ && std::exchange(shown_, percent) != percent)
      fmt::print(stderr, "\rUploading: {}% of {} kB", percent, (total_ + 999) / 1000);
  }

private:
  bool is_terminal_ = isatty(STDERR_FILENO) == 1;
  std::uint64_t total_;
  std::uint64_t done_ = 0;
  std::optional<std::uint64_t> shown_;
};

/// Avoids `glob`, which matches hidden files only if it also matches `.` and `..`.
void add_matches(const fs::path& folder, const fs::path& segment, std::vector<fs::path>& found) {
  std::error_code unreadable;
  if (fs::exists(fs::symlink_status(folder / segment, unreadable)))
    return found.push_back(folder / segment);
  for (const auto& entry : fs::directory_iterator{folder.empty() ? "." : folder, unreadable})
    if (fnmatch(segment.c_str(), entry.path().filename().c_str(), 0) == 0)
      found.push_back(folder / entry.path().filename());
  if (unreadable == std::errc::permission_denied)
    throw error{errc::bad_request, "cannot read the folder " + (folder / "").string() +
                                       "; make it readable, or narrow the pattern"};
}

} // namespace

std::shared_ptr<scratch_path> temporary_folder() {
  auto name = (fs::temp_directory_path() / "troupe-XXXXXX").string();
  if (mkdtemp(name.data()) == nullptr)
    throw_errno("cannot make a folder in " + fs::temp_directory_path().string());
  return std::make_shared<scratch_path>(name);
}

std::vector<fs::path> matches_of(const fs::path& root, const std::string& pattern) {
  std::vector<fs::path> matches(pattern.empty() ? 0 : 1, root);
  for (const auto& segment : fs::path{pattern})
    for (const auto& folder : std::exchange(matches, {}))
      add_matches(folder, segment, matches);
  std::erase_if(matches, [](const fs::path& one) { return !fs::exists(one); }); // Dead links.
  std::sort(matches.begin(), matches.end());
  return matches;
}

local_archive::local_archive(const fs::path& file, std::shared_ptr<scratch_path> owner)
    : owner_{std::move(owner)} {
  if (fs::file_size(file) == 0)
    refuse(file.string() + " is empty");
  read(file);
}

local_archive::local_archive(const workers::zip_members& members) : owner_{temporary_folder()} {
  const auto zip = owner_->get() / "code.zip";
  workers::pack_zip(members, zip);
  read(zip);
}

void local_archive::read(const fs::path& file) {
  if (workers::is_zip_file(file))
    workers::check_zip(file, {unlimited, unlimited}); // The size limits are the node's to apply.
  else
    file_name_ = valid_utf8(file.filename().string());
  digest_ = sha256_of_file(file);
  if (fs::file_size(file) >= max_literal_bytes) {
    path_ = file;
    return;
  }
  literal_ = read_file(file);
  owner_.reset();
}

json::object local_archive::reference() const {
  return path_.empty() ? json::object{{"type", "literal"}, {"literal", base64_encode(literal_)}}
                       : reference_to_stored(digest_);
}

void local_archive::store(const client& node) const {
  if (!path_.empty() && !is_stored(node, digest_) && upload(node, path_) != digest_)
    refuse(path_.string() + " changed while it was read; try again");
}

bool has_archive(const json::object& package, const char* part) {
  return !text_at(package, {"spec", part, "url"}).empty() ||
         !text_at(package, {"spec", part, "literal"}).empty();
}

json::object reference_to_stored(const std::string& id) {
  return {
      {"type", "url"}, {"url", archive_url(id)}, {"checksum", {{"type", "sha256"}, {"sum", id}}}};
}

bool is_stored(const client& node, const std::string& id) {
  return node.send({"HEAD", std::string{archive_query} + percent_encode(id)},
                   steady_clock::now() + 2min)
             .head()
             .status == 200;
}

std::string upload(const client& node, const fs::path& file) {
  const auto source = open_file(file, O_RDONLY);
  progress_line progress{fs::file_size(file)};
  const auto read = [&](std::string& piece) {
    const auto has_more = read_piece(source, piece);
    progress.add(piece.size());
    return has_more;
  };
  return text_at(node.fetch({.method = "POST",
                             .target = "/v1/archive",
                             .headers = {{"Content-Type", "application/octet-stream"},
                                         {"X-File-Size", std::to_string(fs::file_size(file))}},
                             .stream_body = read}),
                 {"id"});
}

file_descriptor open_output(const std::string& file_name) {
  return file_name.empty() ? file_descriptor{dup(STDOUT_FILENO)}
                           : open_file(file_name, O_WRONLY | O_CREAT | O_TRUNC, 0666);
}

std::string save_archive(net::http_response& response, const file_descriptor& file,
                         const std::string& expected) {
  auto digest = net::save_body(response, file, unlimited, {});
  if (!expected.empty() && !equal_ignoring_case(digest, expected))
    refuse("the archive fails its checksum: its SHA-256 is " + digest + ", not " + expected);
  return digest;
}

void export_archive(net::http_response& response, const std::string& file_name,
                    const std::string& expected) {
  const auto folder = temporary_folder();
  const auto draft = open_file(folder->get() / "archive", O_RDWR | O_CREAT);
  save_archive(response, draft, expected);
  lseek(draft.get(), 0, SEEK_SET);
  const auto output = open_output(file_name);
  for (std::string piece; read_piece(draft, piece); piece.clear())
    write_all(output, piece);
}

} // namespace troupe::cli
