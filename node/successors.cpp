#include "node/successors.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <utility>

namespace troupe::node {

int successors::signal_number() {
  return SIGRTMIN; // These queue, where other signals merge.
}

void successors::announce(pid_t first, pid_t successor, bool serves) {
  sigqueue(first, signal_number(), {.sival_int = serves ? successor : -successor});
}

void successors::note(int announced) {
  if (announced != 0)
    running_.insert(std::abs(announced));
  if (announced > 0) {
    serving_ = announced;
    serving_status_.reset();
  }
}

bool successors::reap() {
  sigset_t announcements{};
  sigaddset(&announcements, signal_number());
  // A process announces its successor before it ends, but its end may be signalled first.
  for (siginfo_t next{};; note(next.si_value.sival_int)) {
    std::erase_if(running_, [this](pid_t one) {
      int status = 0;
      const auto has_ended = waitpid(one, &status, WNOHANG) != 0;
      if (has_ended && one == serving_)
        serving_status_ = status;
      return has_ended;
    });
    if (constexpr timespec at_once{}; sigtimedwait(&announcements, &next, &at_once) < 0)
      break;
  }
  const auto status = std::exchange(serving_status_, std::nullopt);
  if (status && WIFSIGNALED(*status))
    failure_ = fmt::format("process {} was killed by signal {}", serving_, WTERMSIG(*status));
  else if (status && WEXITSTATUS(*status) != 0)
    failure_ = fmt::format("process {} exited with status {}", serving_, WEXITSTATUS(*status));
  return status.has_value();
}

void successors::signal_all(int signal, int value) const {
  for (const auto one : running_)
    sigqueue(one, signal, {.sival_int = value});
}

} // namespace troupe::node
