#include "net/sites/site.hpp"

#include "base/digest.hpp"
#include "base/failure.hpp"
#include "net/sites/media_types.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>

namespace troupe::net {

namespace {

// Text of a size between these is compressed when the site is read. Less would gain nothing, and
// more would delay the first call.
constexpr std::uint64_t min_compressed_bytes = 1024;
constexpr std::uint64_t max_compressed_bytes = 16U << 20U;

/// Links to folders can repeat a tree many times over.
constexpr std::size_t max_entries = 500'000;

std::string etag_of(sha256& hash) {
  return '"' + hash.hex().substr(0, 32) + '"';
}

std::string gzip(std::string& plain) {
  constexpr int gzip_window = MAX_WBITS + 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, MAX_MEM_LEVEL,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc{};
  std::string packed(deflateBound(&stream, plain.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(plain.data());
  stream.avail_in = static_cast<uInt>(plain.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

/// Also true outside `root`, where the relative path begins with `..`.
bool is_hidden(const fs::path& real, const fs::path& root) {
  return std::ranges::any_of(real.lexically_relative(root),
                             [](const fs::path& part) { return part.native().starts_with('.'); });
}

} // namespace

site::site(const fs::path& root, const fs::path& scratch_dir) {
  const scratch_path name{scratch_dir / ("site-" + random_hex(8))};
  content_ = open_file(name.get(), O_RDWR | O_CREAT | O_EXCL);
  const auto real_root = fs::canonical(root);
  std::vector<std::pair<fs::path, std::string>> folders{{real_root, ""}};
  std::map<fs::path, variant> stored;
  for (std::size_t entries = 0; !folders.empty();) {
    const auto [folder, prefix] = folders.back();
    folders.pop_back();
    for (const auto& entry : fs::directory_iterator{folder}) {
      if (++entries > max_entries)
        throw error{errc::too_large, "the site has over " + std::to_string(max_entries) +
                                         " files, or its links go in a circle"};
      const auto name_in_folder = entry.path().filename().string();
      std::error_code is_dead_link;
      const auto real = fs::canonical(entry.path(), is_dead_link);
      if (is_dead_link || name_in_folder.starts_with('.') || is_hidden(real, real_root) ||
          is_within(folder, real))
        continue;
      if (fs::is_directory(real)) {
        folders.emplace_back(real, prefix + name_in_folder + '/');
        continue;
      }
      if (!stored.contains(real))
        stored[real] = store(real);
      pages_[prefix + name_in_folder] = {media_type_of(name_in_folder), {stored[real]}};
    }
  }
  add_compressed_variants();
}

site::variant site::store(const fs::path& file) {
  const auto source = open_file(file, O_RDONLY);
  const auto offset = size_;
  sha256 hash;
  for (std::string piece; read_piece(source, piece); piece.clear()) {
    write_all(content_, piece);
    hash.add(piece);
    size_ += piece.size();
  }
  return {{}, etag_of(hash), offset, size_ - offset};
}

void site::add_compressed_variants() {
  for (auto& [path, one] : pages_) {
    auto& variants = one.variants;
    const auto plain = variants.back();
    for (const auto& [suffix, encoding] :
         {std::pair{".gz", "gzip"}, {".zst", "zstd"}, {".br", "br"}})
      if (const auto* sibling = find(path + suffix);
          sibling != nullptr && is_compressible(one.media_type))
        variants.insert(variants.begin(), sibling->variants.back())->encoding = encoding;
    if (find(path + ".gz") != nullptr || !is_compressible(one.media_type) ||
        plain.size < min_compressed_bytes || plain.size > max_compressed_bytes)
      continue;
    std::string bytes;
    if (!read(plain.offset, plain.size, bytes))
      throw_errno("cannot read " + path);
    bytes = gzip(bytes);
    write_all(content_, bytes);
    sha256 hash;
    variants.insert(variants.end() - 1, {"gzip", etag_of(hash.add(bytes)), size_, bytes.size()});
    size_ += bytes.size();
  }
}

const site::page* site::find(std::string_view path) const {
  const auto found = pages_.find(path);
  return found == pages_.end() ? nullptr : &found->second;
}

bool site::read(std::uint64_t offset, std::size_t size, std::string& piece) const {
  piece.resize(size);
  return pread(content_.get(), piece.data(), size, static_cast<off_t>(offset)) == std::ssize(piece);
}

} // namespace troupe::net
