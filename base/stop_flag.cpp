#include "base/stop_flag.hpp"

#include "base/failure.hpp"

#include <sys/eventfd.h>

#include <algorithm>
#include <array>

namespace troupe {

bool poll_until(std::span<pollfd> watched, time_point until) {
  for (;;) {
    const auto left = std::clamp<duration>(until - steady_clock::now(), 0s, 1h);
    const auto milliseconds = std::chrono::ceil<std::chrono::milliseconds>(left).count();
    if (poll(watched.data(), watched.size(), static_cast<int>(milliseconds)) > 0)
      return true;
    if (steady_clock::now() >= until)
      return false;
  }
}

stop_flag::stop_flag() : event_{eventfd(0, EFD_CLOEXEC)} {
  if (!event_)
    throw_errno("cannot make an eventfd");
}

void stop_flag::raise() const {
  eventfd_write(event_.get(), 1);
}

bool stop_flag::is_raised(duration max_wait) const {
  std::array<pollfd, 1> watched{{{event_.get(), POLLIN, 0}}};
  return poll_until(watched, steady_clock::now() + max_wait);
}

} // namespace troupe
