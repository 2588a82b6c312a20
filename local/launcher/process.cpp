#include "local/launcher/process.hpp"

#include "messages/failure.hpp"
#include "messages/text.hpp"
#include "workers/exec_strings.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>

namespace troupe::local {

namespace {

/// Longer lines are split.
constexpr std::size_t max_line_bytes = 16'384;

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
    // Moved out of the way first, lest one take the number that another still has.
    file = net::file_descriptor{fcntl(file.get(), F_DUPFD_CLOEXEC, first_free)};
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

void take_lines(std::string& pending, const std::function<void(std::string_view)>& on_line) {
  std::string_view rest = pending;
  for (auto end = rest.find('\n'); end != std::string_view::npos || rest.size() > max_line_bytes;
       end = rest.find('\n')) {
    const auto line = rest.substr(0, std::min(end, max_line_bytes));
    rest.remove_prefix(line.size() + (line.size() == end ? 1 : 0));
    on_line(line.ends_with('\r') ? line.substr(0, line.size() - 1) : line);
  }
  pending.erase(0, pending.size() - rest.size());
}

} // namespace

process::process(process_plan plan) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw_errno("cannot make a pipe");
  output_ = net::file_descriptor{ends[0]};
  const net::file_descriptor write_end{ends[1]};
  if (const int cause = spawn(id_, plan, write_end.get()); cause != 0) {
    errno = cause;
    throw_errno("cannot run " + plan.command.front());
  }
  exit_notice_ = net::file_descriptor{static_cast<int>(syscall(SYS_pidfd_open, id_, 0))};
}

process::~process() {
  kill_group();
  waitpid(id_, nullptr, 0);
}

std::string process::follow(const std::function<void(std::string_view)>& on_line,
                            const std::function<duration()>& look) const {
  std::string pending;
  std::array<char, 4096> piece{};
  const auto read_output = [&] {
    const auto got = TEMP_FAILURE_RETRY(read(output_.get(), piece.data(), piece.size()));
    pending.append(piece.data(), static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
    take_lines(pending, on_line);
    return got > 0;
  };
  // The pipe alone does not tell: the process may close it early, or leave it to a child.
  std::array<pollfd, 2> watched{{{output_.get(), POLLIN, 0}, {exit_notice_.get(), POLLIN, 0}}};
  for (time_point next_look;
       watched[1].revents == 0 && (watched[0].fd >= 0 || watched[1].fd >= 0);) {
    if (look && next_look <= steady_clock::now())
      next_look = steady_clock::now() + look();
    const auto patience =
        look ? std::max<std::int64_t>((next_look - steady_clock::now()) / 1ms + 1, 0) : -1;
    if (poll(watched.data(), watched.size(), static_cast<int>(patience)) > 0 &&
        watched[0].revents != 0 && !read_output())
      watched[0].fd = -1;
  }

  siginfo_t end{};
  TEMP_FAILURE_RETRY(waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOWAIT));
  kill_group();
  // Its last words: at most what a pipe holds, in case a child that escaped goes on writing.
  for (int pieces = 0; pieces < 16 && poll(watched.data(), 1, 0) > 0 && read_output(); ++pieces) {
  }
  if (!pending.empty())
    on_line(pending);
  if (end.si_code == CLD_EXITED)
    return "exited with status " + std::to_string(end.si_status);
  return "was killed by signal " + std::to_string(end.si_status);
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
