#pragma once

#include "workers/log_table.hpp"

#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

namespace troupe::workers {

/// What functions and builds have printed. A thread of its own stores the lines, and when that
/// falls behind, lines are dropped: no worker ever waits for the disk. Safe to use from several
/// threads.
class log_store {
public:
  static constexpr std::size_t max_unstored_bytes = 16U << 20U;

  /// With an empty path, the logs are in memory.
  log_store(std::filesystem::path file, log_limits limits);

  // These never block.
  void append(const std::string& uid, const worker_id& worker, std::string_view text,
              wall_time time = wall_now());
  void forget(const std::string& uid);

  // These block, and see every line that was appended before.
  [[nodiscard]] log_lines read(const read_log& request);
  /// The last page of one worker's lines.
  [[nodiscard]] std::string text_of(const std::string& uid, const worker_id& worker);

private:
  struct backlog {
    lines_by_uid lines;
    std::map<std::string, std::size_t> bytes;
    std::size_t all_bytes = 0;
    std::set<std::string> forgotten;
  };

  void run(const std::stop_token& stop);
  /// Needs `mutex_` held.
  void drop_from_largest();
  /// These need `table_mutex_` held, and log what they cannot do.
  void store_backlog();
  [[nodiscard]] bool try_to(const std::function<void()>& work);

  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool has_news_ = false; ///< For the writer, which must trim even if a reader has stored them.
  backlog backlog_;
  std::map<std::string, std::uint64_t> dropped_; ///< Counts that their logs do not show yet.

  std::mutex table_mutex_; ///< Taken before `mutex_`.
  log_table table_;
  std::string trouble_;

  std::jthread writer_;
};

} // namespace troupe::workers
