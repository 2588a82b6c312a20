#pragma once

#include "base/file_descriptor.hpp"
#include "base/time.hpp"

#include <poll.h>

#include <span>

namespace troupe {

/// Returns whether any event came. It looks at least once, even if the time has passed.
bool poll_until(std::span<pollfd> watched, time_point until);

/// Lets one thread end the waits of others.
class stop_flag {
public:
  stop_flag();

  void raise() const;
  /// Waits up to `max_wait` for the flag to be raised.
  [[nodiscard]] bool is_raised(duration max_wait = 0s) const;
  [[nodiscard]] int descriptor() const { return event_.get(); }

private:
  file_descriptor event_;
};

} // namespace troupe
