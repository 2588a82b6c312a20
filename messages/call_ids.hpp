#pragma once

#include "messages/calls.hpp"

#include <atomic>

namespace troupe {

/// Unique in this process, since all callers share its router.
[[nodiscard]] inline call_id next_call_id() {
  static std::atomic<call_id> last = 0;
  return ++last;
}

} // namespace troupe
