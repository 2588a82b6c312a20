#pragma once

#include "messages/workers.hpp"

#include <deque>
#include <mutex>
#include <unordered_map>

namespace troupe::workers {

/// The newest output of each function, in memory. Safe to use from several threads.
class log_book {
public:
  static constexpr std::size_t max_bytes_per_function = 1U << 20U;
  static constexpr std::size_t max_bytes = 16U << 20U;

  void append(const std::string& function_uid, const worker_id& worker, std::string_view text,
              std::string time = timestamp_now());
  [[nodiscard]] log_lines read(const read_log& request) const;
  /// All that is kept of one worker's lines.
  [[nodiscard]] std::string text_of(const std::string& function_uid, const worker_id& worker) const;
  void forget(const std::string& function_uid);

private:
  struct log {
    std::deque<log_line> lines;
    std::size_t bytes = 0;
  };

  void shorten(log& one, std::size_t limit);

  mutable std::mutex mutex_;
  std::unordered_map<std::string, log> logs_;
  std::size_t bytes_ = 0;
  /// From the clock, so that a follower misses nothing when a new book replaces this one.
  std::uint64_t sequence_ = static_cast<std::uint64_t>(wall_now().time_since_epoch() / 1us);
};

} // namespace troupe::workers
