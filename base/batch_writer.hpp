#pragma once

#include "base/time.hpp"

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace troupe {

/// Gathers entries from any thread, and writes them in batches on a thread of its own. When that
/// falls behind, entries are dropped: no caller ever waits for a disk, a pipe or a server.
class batch_writer {
public:
  struct options {
    std::string loss_warning; ///< Logged with the cause when writes begin to fail.
    duration pause;           ///< For entries to gather, unless a quarter of the room is taken.
    std::size_t max_unwritten_bytes;
  };

  /// `write` gets the entries joined, and throws to fail. It may outlive this object.
  batch_writer(options chosen, std::function<void(const std::string&)> write);
  batch_writer(const batch_writer&) = delete;
  batch_writer& operator=(const batch_writer&) = delete;

  /// Gives the thread a second to finish.
  ~batch_writer();

  void add(std::string_view entry);

  [[nodiscard]] std::uint64_t dropped() const;

private:
  struct state;
  std::shared_ptr<state> state_; ///< Shared with the thread, which may be stuck for good.
};

} // namespace troupe
