#pragma once

#include "base/files.hpp"

#include <map>
#include <vector>

namespace troupe::net {

/// The files of a `static` function. They are copied into one file without a name, so a request's
/// path never reaches the file system, and nothing is left to clean up.
class site {
public:
  /// One form of a file's content.
  struct variant {
    std::string_view encoding; ///< Empty for none.
    std::string etag;
    std::uint64_t offset = 0;
    std::uint64_t size = 0;
  };

  struct page {
    std::string_view media_type;
    std::vector<variant> variants; ///< The smallest first, and the plain one last.
  };

  /// Takes the files below `root`, without dot files or links that lead to one or out of `root`.
  /// The copy takes its room in `scratch_dir`.
  site(const fs::path& root, const fs::path& scratch_dir);

  /// `path` has no leading slash. Null if there is no such file.
  [[nodiscard]] const page* find(std::string_view path) const;

  /// Replaces `piece` with the stored bytes from `offset` on. Returns false if the disk fails.
  [[nodiscard]] bool read(std::uint64_t offset, std::size_t size, std::string& piece) const;

private:
  [[nodiscard]] variant store(const fs::path& file);

  void add_compressed_variants();

  file_descriptor content_;
  std::uint64_t size_ = 0;
  std::map<std::string, page, std::less<>> pages_;
};

} // namespace troupe::net
