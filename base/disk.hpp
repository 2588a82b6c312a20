#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace troupe {

/// The room on a file system, as `df` shows it.
struct disk_space {
  std::uint64_t capacity = 0;  ///< In bytes.
  std::uint64_t available = 0; ///< Likewise.
  bool is_out_of_files = false;

  /// How much of it a node sets aside.
  [[nodiscard]] std::uint64_t reserve_bytes() const;

  /// Whether writes fail or are about to. Giving up the reserve does not make this false.
  [[nodiscard]] bool is_full() const { return is_out_of_files || available < 2 * reserve_bytes(); }
};

/// Nothing if the folder is missing, or its file system does not tell.
[[nodiscard]] std::optional<disk_space> measure_disk(const std::filesystem::path& folder);

} // namespace troupe
