#pragma once

#include "base/sqlite.hpp"
#include "messages/workers.hpp"

#include <span>

namespace troupe::workers {

struct log_limits {
  std::uint64_t max_bytes = 1U << 30U; ///< Of all logs together.
  duration max_age = 7 * 24h;
};

/// A line as its worker printed it.
struct printed_line {
  wall_time time;
  worker_id worker;
  std::string text;
};

using lines_by_uid = std::map<std::string, std::vector<printed_line>>;

/// The logs of all functions and builds, by uid, in SQLite. It blocks, and is for one thread at a
/// time. Several processes may share its file.
class log_table {
public:
  /// With an empty path, the logs are in memory.
  log_table(std::filesystem::path file, log_limits limits);

  /// Takes lines out of `waiting` as it stores them, so those left after a throw were not stored.
  void add(lines_by_uid& waiting);

  /// Hides the log at once, and leaves its lines to `trim`.
  void forget(const std::string& uid);

  /// Throws `errc::bad_request` for a bad pattern.
  [[nodiscard]] log_lines read(const read_log& request);

  /// Removes a batch of lines that are beyond a limit. Returns false if there are none.
  [[nodiscard]] bool trim();

private:
  void add_batch(database& logs, lines_by_uid& waiting);
  /// How large the file may be now.
  [[nodiscard]] std::uint64_t make_room(database& logs);
  /// Removes the log's oldest lines below `end`, up to about `most_bytes`.
  static void shorten(database& logs, std::uint64_t log, std::uint64_t end,
                      std::uint64_t most_bytes);
  [[nodiscard]] std::uint64_t oldest_kept() const;

  disposable_database file_;
  log_limits limits_;
  time_point expiry_due_;
};

} // namespace troupe::workers
