#include "workers/own_server.hpp"

#include "base/failure.hpp"
#include "workers/runtime_protocol.hpp"

#include <climits>
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

namespace troupe::workers {

namespace {

/// A server may open another port first, as for its metrics.
constexpr duration other_port_grace = 5s;

/// $1 is the function's command, and $2 the code's name. The shell outlives SIGTERM, so that the
/// server can end in order. A pod signals only its first process, which must pass the signal on.
constexpr const char* start_script = R"(
mkfifo -m 666 "$USERFUNCVOL/start" 2>/dev/null
IFS= read -r name <"$USERFUNCVOL/start" || exit
cd "$USERFUNCVOL/$2" 2>/dev/null || { cd "${TMPDIR:-/tmp}" && ln -s "$USERFUNCVOL/$2" "./$name"; }
export PATH="$PWD/bin:$PWD/node_modules/.bin:$PATH" PYTHONPATH="$PWD${PYTHONPATH:+:$PYTHONPATH}"
export PYTHONUNBUFFERED="${PYTHONUNBUFFERED-1}"
trap 'trap : TERM; [ $$ != 1 ] || kill 0; wait; exit' TERM
(trap : TERM; eval "set --; $1") &
wait $!
)";

} // namespace

std::vector<std::string> server_command(const environment& env) {
  return {"/bin/sh",
          "-c",
          start_script,
          "run",
          env.spec.owner->spec.worker->run,
          code_name(env.spec.runtime)};
}

void make_start_pipe(const fs::path& userfunc) {
  mkfifo((userfunc / "start").c_str(), 0644); // It may exist already.
}

file_descriptor release_server(const fs::path& userfunc, std::string_view file_name) {
  make_start_pipe(userfunc);
  // Opened for reading too, the pipe keeps our line until the shell comes for it.
  auto pipe = open_file(userfunc / "start", O_RDWR | O_NOFOLLOW);
  const auto name = fs::path{file_name.substr(0, NAME_MAX)}.filename().string();
  write_all(pipe, (name.empty() ? "server" : name) + '\n');
  return pipe;
}

duration listener_wait::pause_after(const std::vector<tcp_socket>& listeners) {
  const auto now = steady_clock::now();
  give_up_at_ = listeners.empty() ? never : std::min(give_up_at_, now + other_port_grace);
  if (now < give_up_at_)
    return pause_ = std::min<duration>(pause_ + 1ms, 100ms);
  if (std::ranges::count(listeners, port_, &tcp_socket::port) > 0)
    throw error{errc::load_failed, "the server listens only on loopback, where no router reaches "
                                   "its pod; make it listen on $HOST or 0.0.0.0"};
  throw error{
      errc::load_failed,
      fmt::format("the server listens on port {0}; make it listen on $PORT, or pass --port {0}",
                  listeners.front().port)};
}

} // namespace troupe::workers
