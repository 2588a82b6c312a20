#pragma once

// Workers of the handler format `server`, in a process or a pod. Such a worker starts as a shell
// that waits at a named pipe, and runs the function's command once its code is in place.

#include "base/files.hpp"
#include "resources/resources.hpp"
#include "workers/tcp_table.hpp"

namespace troupe::workers {

/// Whether the environment was made up for a `server` function.
[[nodiscard]] inline bool runs_own_server(const environment& env) {
  return env.spec.owner && env.spec.owner->spec.is_server();
}

/// The worker's command, in place of the runtime's.
[[nodiscard]] std::vector<std::string> server_command(const environment& env);

/// Makes the named pipe. A shell that may write in `userfunc` does not need this to come first.
void make_start_pipe(const fs::path& userfunc);

/// Lets the command start, for as long as the result is open. A container that restarts later waits
/// for ever, so it cannot pass for the worker that it was. `file_name` is for single-file code.
[[nodiscard]] file_descriptor release_server(const fs::path& userfunc, std::string_view file_name);

/// Paces the wait for a server to listen, and ends it if the server listens out of reach.
class listener_wait {
public:
  explicit listener_wait(std::uint16_t port) : port_{port} {}

  /// Takes the sockets that the server listens on so far, none of which can be called. Returns the
  /// pause until the next look, or throws an error for the function's author.
  [[nodiscard]] duration pause_after(const std::vector<tcp_socket>& listeners);

private:
  std::uint16_t port_;
  duration pause_ = 2ms;
  time_point give_up_at_ = never;
};

} // namespace troupe::workers
