#include "local/disk_reserve.hpp"

#include "base/disk.hpp"
#include "base/files.hpp"

#include <fcntl.h>

namespace troupe::local {

namespace {

/// Several files, since a disk may run out of those too.
constexpr int pieces = 8;
constexpr off_t block_bytes = 4096;

/// Returns whether the file has reached `size`. If not, it has taken what room there was.
bool grow(const fs::path& path, off_t size) {
  const file_descriptor file{::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600)};
  if (!file)
    return false;
  for (auto step = size; step >= block_bytes;) {
    const auto end = lseek(file.get(), 0, SEEK_END);
    if (end < 0 || end >= size)
      return end >= size;
    if (posix_fallocate(file.get(), end, std::min(step, size - end)) != 0)
      step /= 2;
  }
  return false;
}

} // namespace

disk_reserve::disk_reserve(fs::path folder) : folder_{std::move(folder)} {
  const auto disk = measure_disk(folder_.parent_path()).value_or(disk_space{});
  piece_bytes_ = disk.reserve_bytes() / pieces;
  is_lent_to_start_ = disk.is_full();
  if (is_lent_to_start_)
    give_up(share::all);
}

void disk_reserve::end_start() {
  {
    const std::scoped_lock lock{mutex_};
    is_lent_to_start_ = false;
  }
  refill();
}

void disk_reserve::give_up(share how_much) {
  const std::scoped_lock lock{mutex_};
  is_short_ = true;
  std::error_code is_gone;
  for (auto piece = how_much == share::half ? pieces / 2 : 0; piece < pieces; ++piece)
    fs::remove(folder_ / std::to_string(piece), is_gone);
}

void disk_reserve::refill() {
  const std::scoped_lock lock{mutex_};
  if (!is_short_ || is_lent_to_start_)
    return;
  std::error_code has_no_room;
  fs::create_directory(folder_, has_no_room);
  for (int piece = 0; piece < pieces && piece_bytes_ > 0; ++piece)
    if (!grow(folder_ / std::to_string(piece), static_cast<off_t>(piece_bytes_)))
      return;
  is_short_ = false;
}

} // namespace troupe::local
