#include "local/launcher/process.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "workers/exec_strings.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workers/log_format.hpp"
#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <thread>

namespace troupe::local {

namespace {

/// Waking a reader for each line costs a worker more than the line does. So once output comes that
/// often, the reader lets it gather. A pipe holds what 30 MB/s bring in that time.
class read_pacer {
public:
  void after_short_read() {
    const auto now = steady_clock::now();
    if (now >= period_ends_) {
      period_ends_ = now + period;
      reads_ = 0;
    }
    if (++reads_ > many_reads)
      std::this_thread::sleep_for(pause);
  }

private:
  static constexpr duration period = 1s;
  static constexpr int many_reads = 200;
  static constexpr duration pause = 2ms;

  time_point period_ends_;
  int reads_ = 0;
};

/// Returns an `errno`. Unlike `fork`, this does not make the node's threads fault on every page.
int spawn(pid_t& id, process_plan& plan, int output) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  int next = STDERR_FILENO + 1;
  const int first_free = next + static_cast<int>(plan.inherited.size());
  for (auto& file : plan.inherited) {
    // Move each descriptor out of the way first, or `dup2` might overwrite one that is yet to come.
    file = file_descriptor{fcntl(file.get(), F_DUPFD_CLOEXEC, first_free)};
    posix_spawn_file_actions_adddup2(&actions, file.get(), next++);
  }
  posix_spawn_file_actions_addclosefrom_np(&actions, first_free);
  posix_spawn_file_actions_addchdir_np(&actions, plan.directory.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  auto assignments = workers::assignments_of(plan.variables);
  const int status = posix_spawn(&id, plan.command.front().c_str(), &actions, &attributes,
                                 workers::pointers_to(plan.command).data(),
                                 workers::pointers_to(assignments).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return status;
}

} // namespace

process::process(process_plan plan) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw_errno("cannot make a pipe");
  output_ = file_descriptor{ends[0]};
  const file_descriptor write_end{ends[1]};
  fchmod(write_end.get(), 0666); // So that another user can open it as /dev/stderr.
  const auto start = [&] {
    if (plan.confine)
      plan.confine();
    return spawn(id_, plan, write_end.get());
  };
  // Confinement is permanent for a thread, so it gets a thread of its own.
  outcome<int> result;
  if (plan.confine)
    std::jthread{[&] { result = attempt(start); }}.join();
  else
    result = start();
  if (const int cause = value_of(result); cause != 0) {
    errno = cause;
    throw_errno("cannot run " + plan.command.front());
  }
  exit_notice_ = file_descriptor{static_cast<int>(syscall(SYS_pidfd_open, id_, 0))};
}

process::~process() {
  kill_group();
  waitpid(id_, nullptr, 0);
}

std::string process::follow(const std::function<void(std::string_view)>& on_line,
                            const std::function<duration()>& look) const {
  workers::line_splitter lines{on_line};
  std::array<char, 4096> piece{};
  read_pacer pacer;
  const auto read_output = [&] {
    const auto got = TEMP_FAILURE_RETRY(read(output_.get(), piece.data(), piece.size()));
    lines.add({piece.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0))});
    if (got > 0 && got < std::ssize(piece))
      pacer.after_short_read();
    return got > 0;
  };
  // The pipe's end is not the process's: the process may close it early, or leave it to a child.
  std::array<pollfd, 2> watched{{{output_.get(), POLLIN, 0}, {exit_notice_.get(), POLLIN, 0}}};
  for (time_point next_look;
       watched[1].revents == 0 && (watched[0].fd >= 0 || watched[1].fd >= 0);) {
    if (look && next_look <= steady_clock::now())
      next_look = steady_clock::now() + look();
    const auto max_wait =
        look ? std::max<std::int64_t>((next_look - steady_clock::now()) / 1ms + 1, 0) : -1;
    if (poll(watched.data(), watched.size(), static_cast<int>(max_wait)) > 0 &&
        watched[0].revents != 0 && !read_output())
      watched[0].fd = -1;
  }

  siginfo_t end{};
  TEMP_FAILURE_RETRY(waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOWAIT));
  kill_group();
  // Read the remaining output: at most what a pipe holds, since an escaped child may go on writing.
  for (int pieces = 0; pieces < 16 && poll(watched.data(), 1, 0) > 0 && read_output(); ++pieces) {
  }
  lines.finish();
  if (end.si_code == CLD_EXITED)
    return "exited with status " + std::to_string(end.si_status);
  return "was killed by signal " + std::to_string(end.si_status);
}

bool is_kill(std::string_view ending) {
  return std::ranges::any_of(std::array{SIGKILL, SIGTERM}, [&](int signal) {
    return ending == "was killed by signal " + std::to_string(signal) ||
           ending == "exited with status " + std::to_string(128 + signal);
  });
}

void process::kill_group() const {
  kill(-id_, SIGKILL);
}

std::vector<pid_t> children_of(pid_t parent) {
  std::vector<pid_t> children;
  std::error_code gone;
  for (fs::directory_iterator task{"/proc/" + std::to_string(parent) + "/task", gone}, end;
       !gone && task != end; task.increment(gone)) {
    std::ifstream list{task->path() / "children"};
    for (pid_t child = 0; list >> child;)
      children.push_back(child);
  }
  return children;
}

std::vector<pid_t> with_descendants(std::vector<pid_t> processes) {
  for (std::size_t next = 0; next < processes.size(); ++next)
    for (const auto child : children_of(processes[next]))
      processes.push_back(child);
  return processes;
}

fs::path find_program(const std::string& name, std::string_view search_path) {
  if (name.find('/') != std::string::npos)
    return name;
  for (const auto folder : split(search_path, ':'))
    if (auto path = fs::path{folder} / name; path.is_absolute() && access(path.c_str(), X_OK) == 0)
      return path;
  return {};
}

} // namespace troupe::local
