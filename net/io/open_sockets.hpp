#pragma once

#include "base/file_descriptor.hpp"
#include "base/time.hpp"

#include <map>
#include <mutex>
#include <string>

namespace troupe::net {

/// Below the idle timeout of any server that a runtime might be built on.
inline constexpr duration max_idle_time = 2s;

/// Where a launcher leaves the connection of a load call for the worker's first request, which
/// spares the runtime an accept, and Python a new thread. Safe to use from several threads.
class open_sockets {
public:
  /// `path` is the worker's Unix socket, which no other worker ever has.
  void leave(const std::string& path, file_descriptor socket, time_point now) {
    const std::scoped_lock lock{mutex_};
    by_path_[path] = {std::move(socket), now + max_idle_time};
  }

  /// Empty if no connection was left, or if the worker might be about to close it.
  [[nodiscard]] file_descriptor take(const std::string& path, time_point now) {
    const std::scoped_lock lock{mutex_};
    const auto found = by_path_.extract(path);
    return found && now < found.mapped().expires ? std::move(found.mapped().socket)
                                                 : file_descriptor{};
  }

  void close(const std::string& path) {
    const std::scoped_lock lock{mutex_};
    by_path_.erase(path);
  }

private:
  struct entry {
    file_descriptor socket;
    time_point expires;
  };

  std::mutex mutex_;
  std::map<std::string, entry> by_path_;
};

} // namespace troupe::net
