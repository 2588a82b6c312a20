#pragma once

#include "base/failure.hpp"
#include "node/stop_signals.hpp"

#include <future>
#include <mutex>

namespace troupe::node {

/// Brings a request for a restart from a thread of the API to the main thread, and its outcome
/// back.
class restart_requests {
public:
  explicit restart_requests(const stop_signals& signals) : signals_{signals} {}

  /// Blocks, and returns the id of the new process. Throws if the restart has failed.
  [[nodiscard]] pid_t ask() {
    std::unique_lock lock{mutex_};
    if (is_closed_ || open_)
      throw error{errc::conflict, "the node is restarting or stopping already"};
    auto result = open_.emplace().get_future();
    lock.unlock();
    signals_.interrupt();
    return value_of(result.get());
  }

  [[nodiscard]] bool is_asked() {
    const std::scoped_lock lock{mutex_};
    return open_.has_value();
  }

  /// Does nothing unless one is asked for. After a success, or with `is_last`, no other can be.
  void answer(const outcome<pid_t>& result, bool is_last = false) {
    const std::scoped_lock lock{mutex_};
    is_closed_ = is_last || std::holds_alternative<pid_t>(result);
    if (auto asked = std::exchange(open_, std::nullopt))
      asked->set_value(result);
  }

private:
  const stop_signals& signals_;
  std::mutex mutex_;
  std::optional<std::promise<outcome<pid_t>>> open_;
  bool is_closed_ = false;
};

} // namespace troupe::node
