#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <mutex>

namespace troupe::local {

/// Files that only take up room, so that a node on a full disk can still start and delete. The room
/// is given up for one such task at a time, since whatever has filled the disk would take it too.
/// For any thread that may block.
class disk_reserve {
public:
  enum class share : std::uint8_t { half, all };

  /// Gives up what an earlier node has left in `folder` if the disk is full, until `end_start`.
  explicit disk_reserve(std::filesystem::path folder);

  void end_start();
  void give_up(share how_much);

  /// Takes as much of the missing room as the disk has.
  void refill();
  [[nodiscard]] bool is_short() const { return is_short_; }

private:
  std::filesystem::path folder_;
  std::uint64_t piece_bytes_ = 0;
  std::mutex mutex_;
  bool is_lent_to_start_ = false;
  std::atomic<bool> is_short_ = true;
};

} // namespace troupe::local
