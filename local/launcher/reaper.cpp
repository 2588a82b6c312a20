#include "local/launcher/reaper.hpp"

#include "base/failure.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <set>

namespace troupe::local {

namespace {

[[noreturn]] void reap_at_end_of(int pipe) {
  prctl(PR_SET_NAME, "troupe-reaper");
  setsid();     // Ctrl-C is for the node.
  sigset_t all; // So is a signal to every process that is called troupe.
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, nullptr);
  dup2(pipe, STDIN_FILENO);
  closefrom(STDOUT_FILENO);
  std::set<pid_t> groups;
  for (pid_t message = 0; TEMP_FAILURE_RETRY(read(STDIN_FILENO, &message, sizeof message)) > 0;) {
    if (message > 0)
      groups.insert(message);
    else
      groups.erase(-message);
  }
  for (const auto group : groups)
    kill(-group, SIGKILL);
  _exit(0);
}

} // namespace

reaper::reaper() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw_errno("cannot make a pipe");
  const file_descriptor read_end{ends[0]};
  pipe_ = file_descriptor{ends[1]};
  child_ = fork();
  if (child_ < 0)
    throw_errno("cannot start the reaper");
  if (child_ == 0)
    reap_at_end_of(read_end.get());
}

reaper::~reaper() {
  pipe_ = {};
  waitpid(child_, nullptr, 0);
}

void reaper::tell(pid_t message) const {
  // A write this small is atomic. If the reaper was killed, there is nothing to be done.
  [[maybe_unused]] const auto written = write(pipe_.get(), &message, sizeof message);
}

} // namespace troupe::local
