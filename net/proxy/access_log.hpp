#pragma once

#include "net/proxy/exchange.hpp"

namespace troupe::net {

/// A line of JSON for each request. A thread of its own writes them, and when that falls behind,
/// lines are dropped: no call ever waits for a disk or a pipe.
class access_log {
public:
  static constexpr std::size_t max_unwritten_bytes = 4U << 20U;

  /// `-` is the standard output. A file that is moved away is begun anew. Throws if it cannot open.
  explicit access_log(const std::string& path);
  access_log(const access_log&) = delete;
  access_log& operator=(const access_log&) = delete;

  /// Gives the writer a second to finish.
  ~access_log();

  /// For any thread.
  void add(const exchange& ended, std::string_view client, std::string_view function,
           time_point now);

  [[nodiscard]] std::uint64_t dropped_lines() const;

private:
  struct state;
  std::shared_ptr<state> state_; ///< Shared with the writer, which may be stuck for good.
};

} // namespace troupe::net
