#include "workers/zip.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <iconv.h>

#include <algorithm>
#include <clocale>

#include <map>
#include <memory>
#include <unordered_set>

namespace troupe::workers {

namespace {

constexpr std::size_t max_depth = 128;

/// libarchive converts names to the thread's locale, and drops those that "C" cannot hold.
class utf8_locale {
public:
  utf8_locale() : previous_{uselocale(shared())} {}
  utf8_locale(const utf8_locale&) = delete;
  utf8_locale& operator=(const utf8_locale&) = delete;
  ~utf8_locale() { uselocale(previous_); }

private:
  static locale_t shared() {
    static const locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    return locale;
  }

  locale_t previous_;
};

[[noreturn]] void refuse(const std::string& reason) {
  throw error{errc::bad_request, "the zip is refused: " + valid_utf8(reason)};
}

std::string last_error(archive* handle) {
  const auto* text = archive_error_string(handle);
  return text != nullptr ? std::string{trim(text)} : "unknown error";
}

/// A name that is not UTF-8 is in the format's own code page, as Windows Explorer writes it.
std::string in_utf8(std::string name) {
  if (valid_utf8(name) == name)
    return name;
  auto* const converter = iconv_open("UTF-8", "CP437");
  if (reinterpret_cast<std::intptr_t>(converter) == -1)
    return name;
  std::string converted(3 * name.size(), '\0');
  auto* from = name.data();
  auto* to = converted.data();
  auto unread = name.size();
  auto room = converted.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  converted.resize(converted.size() - room);
  return converted;
}

struct zip_entry {
  fs::path name;
  bool is_folder = false;
  bool is_executable = false;
  std::optional<fs::path> link;
};

/// Reads entries that are safe to unpack, and counts them against the limits.
class zip_reader {
public:
  zip_reader(const fs::path& zip, const unpack_limits& limits) : limits_{limits} {
    archive_read_support_format_zip_seekable(handle_.get());
    if (archive_read_open_filename(handle_.get(), zip.c_str(), 65'536) != ARCHIVE_OK)
      refuse("it is damaged or cut short (" + last_error(handle_.get()) + ")");
  }

  std::optional<zip_entry> next() {
    archive_entry* raw = nullptr;
    const int status = archive_read_next_header(handle_.get(), &raw);
    if (status == ARCHIVE_EOF)
      return std::nullopt;
    if (status < ARCHIVE_WARN || archive_entry_pathname(raw) == nullptr)
      refuse("it is damaged (" + last_error(handle_.get()) + ")");
    count(claimed_bytes_, static_cast<std::uint64_t>(archive_entry_size(raw)));
    auto entry = checked(raw);
    count_files(entry);
    return entry;
  }

  void copy_content(const zip_entry& entry, const file_descriptor& file) {
    for (;;) {
      const auto got = archive_read_data(handle_.get(), piece_.data(), piece_.size());
      if (got < 0)
        refuse("'" + entry.name.string() + "' is damaged (" + last_error(handle_.get()) + ")");
      if (got == 0)
        return;
      count(real_bytes_, static_cast<std::uint64_t>(got)); // The claimed size may be false.
      write_all(file, {piece_.data(), static_cast<std::size_t>(got)});
    }
  }

private:
  /// Also counts the folders that an entry's name implies, which can be a hundred.
  void count_files(const zip_entry& entry) {
    for (auto above = entry.name.parent_path();
         !above.empty() && folders_.insert(hash_value(above)).second; above = above.parent_path())
      ++files_;
    files_ += entry.name.has_filename() ? 1 : 0;
    if (files_ > limits_.max_files)
      refuse("it has more than " + std::to_string(limits_.max_files) +
             " files and folders, the limit that --max-unpacked-files sets");
  }

  void count(std::uint64_t& total, std::uint64_t bytes) const {
    if (bytes > limits_.max_bytes - total)
      refuse("it expands to more than " + std::to_string(limits_.max_bytes) +
             " bytes, the limit that --max-unpacked-bytes sets");
    total += bytes;
  }

  static zip_entry checked(archive_entry* raw) {
    auto name = in_utf8(archive_entry_pathname(raw));
    const auto shown = "'" + name + "'";
    std::replace(name.begin(), name.end(), '\\', '/'); // As some Windows tools write it.
    const auto parts = split(name, '/');
    if (name.starts_with('/') || std::find(parts.begin(), parts.end(), "..") != parts.end())
      refuse(shown + " would escape the folder that it is unpacked into");
    if (parts.size() > max_depth)
      refuse(shown + " is more than " + std::to_string(max_depth) + " folders deep");

    zip_entry entry{fs::path{name}.lexically_normal(),
                    archive_entry_filetype(raw) == AE_IFDIR || name.ends_with('/'),
                    (archive_entry_perm(raw) & 0111) != 0, std::nullopt};
    if (archive_entry_filetype(raw) == AE_IFLNK) {
      const auto* target = archive_entry_symlink(raw);
      entry.link = target != nullptr ? target : "";
      if (entry.link->empty() || entry.link->is_absolute() ||
          !is_within(entry.name.parent_path() / *entry.link, "."))
        refuse("the link " + shown +
               " would escape the folder that it is unpacked into; leave it out, or put a copy in "
               "its place");
    } else if (!entry.is_folder && archive_entry_filetype(raw) != AE_IFREG) {
      refuse(shown + " is not a file, a folder or a link");
    }
    return entry;
  }

  utf8_locale locale_;
  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
  unpack_limits limits_;
  std::string piece_ = std::string(65'536, '\0');
  std::unordered_set<std::size_t> folders_; ///< Hashes of names, to bound the memory.
  std::uint64_t files_ = 0;
  std::uint64_t claimed_bytes_ = 0;
  std::uint64_t real_bytes_ = 0;
};

void extract(const fs::path& zip, const fs::path& folder, const unpack_limits& limits) {
  zip_reader reader{zip, limits};
  std::vector<zip_entry> links;
  while (auto entry = reader.next()) {
    const auto path = folder / entry->name;
    fs::create_directories(entry->is_folder ? path : path.parent_path());
    if (entry->link)
      links.push_back(std::move(*entry));
    else if (!entry->is_folder)
      reader.copy_content(*entry, open_file(path, O_WRONLY | O_CREAT | O_TRUNC,
                                            entry->is_executable ? 0755 : 0644));
  }
  // Links come last, so that nothing is ever written through one.
  for (const auto& entry : links)
    fs::create_symlink(entry.link.value(), folder / entry.name);
  // A link may look harmless and still lead out by way of another.
  const auto root = fs::canonical(folder);
  for (const auto& entry : links) {
    std::error_code dangling;
    if (const auto target = fs::canonical(folder / entry.name, dangling);
        !dangling && !is_within(target, root))
      refuse("the link '" + entry.name.string() +
             "' would escape the folder that it is unpacked into");
  }
}

void pack_member(archive* writer, const std::string& name, const fs::path& path) {
  const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry{archive_entry_new(),
                                                                       archive_entry_free};
  const auto status = fs::symlink_status(path);
  const auto is_executable = (status.permissions() & fs::perms::owner_exec) != fs::perms::none;
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_perm(entry.get(), is_executable ? 0755 : 0644);
  if (fs::is_symlink(status)) {
    archive_entry_set_filetype(entry.get(), AE_IFLNK);
    archive_entry_set_symlink(entry.get(), fs::read_symlink(path).c_str());
  } else if (fs::is_directory(status)) {
    archive_entry_set_filetype(entry.get(), AE_IFDIR);
  } else if (fs::is_regular_file(status)) {
    archive_entry_set_filetype(entry.get(), AE_IFREG);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(fs::file_size(path)));
  } else {
    throw error{errc::bad_request, path.string() + " is not a file, a folder or a link"};
  }
  auto written = archive_write_header(writer, entry.get()) >= ARCHIVE_WARN;
  if (fs::is_regular_file(status)) {
    const auto file = open_file(path, O_RDONLY);
    for (std::string piece; written && read_piece(file, piece); piece.clear())
      written = archive_write_data(writer, piece.data(), piece.size()) >= 0;
  }
  if (!written)
    throw error{errc::internal, "cannot zip " + path.string() + ": " + last_error(writer)};
}

} // namespace

bool is_zip(std::string_view content) {
  return content.starts_with("PK\3\4") || content.starts_with("PK\5\6");
}

bool is_zip_file(const fs::path& file) {
  std::string start;
  return read_piece(open_file(file, O_RDONLY), start) && is_zip(start);
}

void check_zip(const fs::path& zip, const unpack_limits& limits) {
  for (zip_reader reader{zip, limits}; reader.next();) {
  }
}

void unpack_zip(const fs::path& zip, const fs::path& folder, const unpack_limits& limits) {
  check_zip(zip, limits);
  try {
    fs::create_directory(folder);
    extract(zip, folder, limits);
  } catch (...) {
    remove_tree(folder);
    throw;
  }
}

zip_members members_of(const std::vector<fs::path>& sources,
                       const std::function<bool(const fs::path&)>& is_excluded) {
  zip_members members;
  const auto add = [&](const fs::path& name, const fs::path& path) {
    if (const auto [known, is_new] = members.emplace(name, path); !is_new && known->second != path)
      throw error{errc::bad_request, known->second.string() + " and " + path.string() +
                                         " would both be '" + name.string() + "' in the zip"};
  };
  for (const auto& source : sources) {
    if (is_excluded && is_excluded(source))
      continue;
    auto full = fs::absolute(source).lexically_normal();
    auto name = full.has_filename() ? full.filename() : full.parent_path().filename();
    std::error_code has_no_place; // As the pipe of a shell's `<(...)`.
    full = fs::canonical(full, has_no_place);
    if (has_no_place)
      throw error{errc::bad_request, source.string() + " is neither a file nor a folder on disk"};
    if (source.filename() == "." || source.lexically_normal() == ".")
      name.clear();
    else
      add(name, full);
    if (!fs::is_directory(full))
      continue;
    for (fs::recursive_directory_iterator inner{full}, end; inner != end; ++inner) {
      const auto below = inner->path().lexically_relative(full);
      if (is_excluded && is_excluded(source / below))
        inner.disable_recursion_pending();
      else
        add(name / below, inner->path());
    }
  }
  return members;
}

void pack_zip(const zip_members& members, const fs::path& zip, packing aim) {
  const utf8_locale locale;
  const std::unique_ptr<archive, int (*)(archive*)> writer{archive_write_new(), archive_write_free};
  archive_write_set_format_zip(writer.get());
  if (aim == packing::fast)
    archive_write_set_options(writer.get(), "zip:compression-level=1");
  archive_write_set_bytes_in_last_block(writer.get(), 1);
  if (archive_write_open_filename(writer.get(), zip.c_str()) != ARCHIVE_OK)
    throw error{errc::internal, "cannot write " + zip.string() + ": " + last_error(writer.get())};
  for (const auto& [name, path] : members)
    pack_member(writer.get(), name, path);
  if (archive_write_close(writer.get()) != ARCHIVE_OK)
    throw error{errc::internal, "cannot write " + zip.string() + ": " + last_error(writer.get())};
}

} // namespace troupe::workers
