#include "node/handover.hpp"

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/stop_flag.hpp"
#include "base/text.hpp"
#include "workers/exec_strings.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>

namespace troupe::node {

namespace {

/// The note and the words on the channel pass between releases, so they may only grow.
constexpr int note_format = 1;
constexpr std::string_view serving_word = "serving\n";

constexpr duration start_limit = 5min;
constexpr duration death_limit = 5s;
constexpr duration signal_check_interval = 20ms;

/// From a list as /proc has them.
std::vector<std::string> read_words(const fs::path& file) {
  const auto text = read_file(file);
  auto words = split(text, '\0');
  words.pop_back();
  return {words.begin(), words.end()};
}

std::vector<std::string> variables_for(const std::vector<named_file>& files,
                                       const fs::path& chosen) {
  const scratch_path used_once{chosen};
  auto variables = read_words(fs::exists(chosen) ? chosen : "/proc/self/environ");
  // Only the first process talks to systemd.
  std::erase_if(variables, [](const std::string& one) {
    return one.starts_with("LISTEN_FD") || one.starts_with("LISTEN_PID=") ||
           one.starts_with("NOTIFY_SOCKET=");
  });
  std::vector<std::string> names;
  names.reserve(files.size());
  for (const auto& one : files)
    names.push_back(one.name);
  variables.push_back("LISTEN_FDS=" + std::to_string(files.size()));
  variables.push_back("LISTEN_FDNAMES=" + join(names, ":"));
  return variables;
}

file_descriptor make_note(const handover_note& told) {
  json::object note{
      {"version", note_format}, {"firstProcess", told.first_process}, {"ledger", told.ledger}};
  for (const auto& [uid, count] : told.warm)
    object_at(note, {"warm"})[uid] = count;
  file_descriptor file{memfd_create("handover", MFD_CLOEXEC)};
  write_all(file, json::serialize(note));
  lseek(file.get(), 0, SEEK_SET);
  return file;
}

/// `posix_spawn` cannot make a child of our parent. Between the clone and the exec, only system
/// calls are safe.
pid_t spawn(std::vector<named_file>& files, std::vector<std::string> variables,
            pid_t first_process) {
  // Unlike /proc/self/exe, this leads to what an upgrade has put in our file's place.
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN));
  auto words = read_words("/proc/self/cmdline");
  const auto arguments = workers::pointers_to(words);
  const auto environment = workers::pointers_to(variables);
  const auto first_free = STDERR_FILENO + 1 + static_cast<int>(files.size());
  for (auto& one : files) // Otherwise `dup2` might overwrite one that is yet to come.
    one.file = file_descriptor{fcntl(one.file.get(), F_DUPFD_CLOEXEC, first_free)};
  // The pipe closes at the exec, or brings why that failed.
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw_errno("cannot make a pipe");
  const file_descriptor failures{ends[0]};
  file_descriptor failure_end{ends[1]};
  failure_end = file_descriptor{fcntl(failure_end.get(), F_DUPFD_CLOEXEC, first_free)};

  const auto id =
      syscall(SYS_clone, SIGCHLD | (first_process == getpid() ? 0 : CLONE_PARENT), 0, 0, 0, 0);
  if (id < 0)
    throw_errno("cannot start a process");
  if (int cause = 0; id > 0) {
    failure_end = {};
    if (read(failures.get(), &cause, sizeof cause) <= 0)
      return static_cast<pid_t>(id);
    successors::announce(first_process, static_cast<pid_t>(id), false);
    errno = cause;
    throw_errno(fmt::format("cannot run {}", program));
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  setsid(); // Ctrl-C is for the first process, which passes it on.
  for (int number = STDERR_FILENO; const auto& one : files)
    dup2(one.file.get(), ++number);
  close_range(static_cast<unsigned>(first_free), ~0U, CLOSE_RANGE_CLOEXEC);
  execve(program, arguments.data(), environment.data());
  [[maybe_unused]] const auto written = write(failure_end.get(), &errno, sizeof errno);
  _exit(EXIT_FAILURE);
}

} // namespace

std::optional<predecessor> predecessor::find(std::vector<named_file>& passed) {
  predecessor found;
  found.channel_ = take_file(passed, "predecessor");
  if (!found.channel_)
    return std::nullopt;
  found.lock_ = take_file(passed, "lock");
  std::string text;
  for (const auto file = take_file(passed, "note"); read_piece(file, text);) {
  }
  const auto note = parse_json(text);
  found.note_.ledger = text_at(note, {"ledger"});
  found.note_.first_process = static_cast<pid_t>(number_at(note, {"firstProcess"}));
  for (const auto& one : members_at(note, {"warm"}))
    found.note_.warm[one.key()] = static_cast<std::size_t>(number_at(one.value(), {}));
  return found;
}

void predecessor::take_over() {
  const auto channel = std::move(channel_);
  write_all(channel, serving_word);
  // It closes its end to say so, as it would by dying.
  for (std::string nothing; read_piece(channel, nothing);) {
  }
}

void predecessor::report_failure(std::string_view why) const {
  if (channel_)
    send(channel_.get(), why.data(), why.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
}

successor::successor(const local::data_dir& data, std::vector<named_file> listeners,
                     const handover_note& note)
    : first_process_{note.first_process} {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    throw_errno("cannot make a socket pair");
  channel_ = file_descriptor{ends[0]};
  auto files = std::move(listeners);
  files.push_back({"predecessor", file_descriptor{ends[1]}});
  files.push_back({"lock", file_descriptor{fcntl(data.lock().get(), F_DUPFD_CLOEXEC, 0)}});
  files.push_back({"note", make_note(note)});
  id_ = spawn(files, variables_for(files, local::data_dir::next_environment(data.root())),
              first_process_);
}

successor::~successor() {
  if (has_duty_)
    return;
  kill(id_, SIGKILL); // Nobody has reaped it, so its id is still its own.
  const file_descriptor end_notice{static_cast<int>(syscall(SYS_pidfd_open, id_, 0))};
  std::array watched{pollfd{end_notice.get(), POLLIN, 0}};
  poll_until(watched, steady_clock::now() + death_limit);
  successors::announce(first_process_, id_, false);
}

void successor::await_serving(stop_signals& signals) {
  std::string said;
  for (const auto deadline = steady_clock::now() + start_limit; said != serving_word;) {
    if (signals.arrives_within(0s))
      throw error{errc::unavailable, "the node was asked to stop meanwhile"};
    if (steady_clock::now() >= deadline)
      throw error{errc::unavailable,
                  "the new process did not serve within " + format_duration(start_limit)};
    std::array watched{pollfd{channel_.get(), POLLIN, 0}};
    if (poll_until(watched, steady_clock::now() + signal_check_interval) &&
        !read_piece(channel_, said))
      throw error{
          errc::unavailable,
          said.empty()
              ? "the new process ended before it served; whatever it printed is in the node's log"
              : said};
  }
}

void successor::give_duty() {
  has_duty_ = true;
  successors::announce(first_process_, id_, true);
  channel_ = {};
}

} // namespace troupe::node
