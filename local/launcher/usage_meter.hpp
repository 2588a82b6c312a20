#pragma once

#include "messages/protocols/launcher.hpp"

#include <sys/types.h>

#include <mutex>

namespace troupe::local {

/// Measures one worker when asked to, and at no other time. For any thread that may block.
class usage_meter {
public:
  /// The share of the CPU is that since an earlier measurement, or else since this object was made.
  [[nodiscard]] worker_usage measure(pid_t process, bool has_own_tmp);

private:
  struct sample {
    time_point when = steady_clock::now();
    double cpu_seconds = 0;
  };

  std::mutex mutex_;
  sample older_;
  sample newer_;
};

} // namespace troupe::local
