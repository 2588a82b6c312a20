#pragma once

#include "base/files.hpp"

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace troupe::workers {

struct unpack_limits {
  std::uint64_t max_bytes = 4ULL << 30U;
  std::uint64_t max_files = 500'000;
  std::uint64_t max_archive_bytes = 2ULL << 30U;
};

/// Goes by the first four bytes.
[[nodiscard]] bool is_zip(std::string_view content);
[[nodiscard]] bool is_zip_file(const fs::path& file);

/// Reads the zip's directory, and throws if an entry would land outside the folder that it is
/// unpacked into, or if the entries claim to exceed the limits.
void check_zip(const fs::path& zip, const unpack_limits& limits);

/// Checks the zip, and unpacks it into `folder`, which must not exist. Links may point anywhere
/// inside it. After a failure, `folder` does not exist.
void unpack_zip(const fs::path& zip, const fs::path& folder, const unpack_limits& limits);

/// From the name in a zip to the file, folder or link.
using zip_members = std::map<std::string, fs::path>;

/// Puts each of `sources`, a file or a whole folder, at the root under its own name; `.` stands
/// for its content. Whatever `is_excluded` is not looked into.
[[nodiscard]] zip_members members_of(const std::vector<fs::path>& sources,
                                     const std::function<bool(const fs::path&)>& is_excluded = {});

/// A build's result is packed fast, since every edit packs all its dependencies again.
enum class packing : std::uint8_t { small, fast };

/// The same content gives the same bytes, so zipping again restarts no function.
void pack_zip(const zip_members& members, const fs::path& zip, packing aim = packing::small);

} // namespace troupe::workers
