#include "base/disk.hpp"

#include <sys/statvfs.h>

#include <algorithm>

namespace troupe {

namespace {

/// Twice what SQLite's journal may hold, all of which must fit into the database before it is cut.
constexpr std::uint64_t max_reserve_bytes = 8U << 20U;
/// A worker's folder takes about ten, and the reserve gives up eight.
constexpr std::uint64_t min_free_files = 32;

} // namespace

std::uint64_t disk_space::reserve_bytes() const {
  return std::min(max_reserve_bytes, capacity / 8);
}

std::optional<disk_space> measure_disk(const std::filesystem::path& folder) {
  struct statvfs facts {};
  if (statvfs(folder.c_str(), &facts) != 0 || facts.f_blocks == 0)
    return std::nullopt;
  // A file system that has no limit on files reports none at all.
  return disk_space{facts.f_blocks * facts.f_frsize, facts.f_bavail * facts.f_frsize,
                    facts.f_files > 0 && facts.f_favail < min_free_files};
}

} // namespace troupe
