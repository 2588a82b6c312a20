#pragma once

#include "api/context.hpp"
#include "base/sqlite.hpp"
#include "base/stop_flag.hpp"

#include <mutex>
#include <thread>

namespace troupe::api {

/// Keeps this node's calls and failures for a week. The meters remember seconds for a minute, so a
/// thread adds those to longer spans before they are forgotten. Two processes may add to one file.
class history {
public:
  struct resolution {
    wall_second step;
    wall_second reach;
  };

  /// From the finest. Each has at most 360 spans, which bounds both a chart and the file.
  static constexpr std::array resolutions{resolution{60, 6h / 1s}, resolution{300, 24h / 1s},
                                          resolution{1800, 7 * 24h / 1s}};

  explicit history(const context& api);
  history(const history&) = delete;
  history& operator=(const history&) = delete;
  ~history() { stop_.raise(); }

  /// `seconds`, with the spans of activity.hpp by their first second, and a function's `failures`.
  /// It is complete up to the last whole second.
  [[nodiscard]] json::object read(const history_query& query);

private:
  /// Adds the seconds before `until`, and logs what goes wrong. Needs the lock held.
  void record(wall_second until) noexcept;
  void store(const json::object& recent, wall_second until);

  const context& api_;
  std::mutex mutex_;
  disposable_database file_;
  wall_second recorded_until_ = this_second();
  bool is_failing_ = false;
  stop_flag stop_;
  std::jthread thread_;
};

} // namespace troupe::api
