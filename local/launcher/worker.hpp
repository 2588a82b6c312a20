#pragma once

#include "local/launcher/host.hpp"
#include "local/launcher/runtimes.hpp"
#include "net/blocking/client.hpp"
#include "workers/tcp_table.hpp"

#include <condition_variable>

namespace troupe::local {

/// One worker's process and folder. `run`, `await_ready` and `load` block, each on a thread of its
/// own; the rest may be called from any thread.
class worker {
public:
  worker(host& machine, std::shared_ptr<const environment> env);

  [[nodiscard]] const worker_id& id() const { return id_; }
  [[nodiscard]] const environment& env() const { return *env_; }

  /// Starts the process and stays with it, as the sandbox ends with the thread that made it.
  /// Returns once the process and its files are gone, saying how it ended.
  std::string run();

  /// Whether the runtime came to listen before it ended or the deadline passed.
  [[nodiscard]] bool await_ready(time_point deadline);

  /// Puts the function's files in place, makes the load call, and returns how long the files took.
  /// Throws `errc::worker_lost` if the runtime was already dead or is killed from outside, and
  /// otherwise an error for the function's author.
  duration load(const resolved_function& function);

  /// Asks the runtime to end.
  void terminate();

  /// Kills the process and its children, even if it has yet to start.
  void kill();

  [[nodiscard]] endpoint where() const;

  /// The process that we started, and the runtime itself. They differ in a sandbox. Zero if none.
  [[nodiscard]] pid_t outer_process() const;
  [[nodiscard]] pid_t runtime_process() const;

private:
  enum class phase : std::uint8_t { preparing, running, ended };

  [[nodiscard]] process_plan prepare();
  /// Returns where the worker finds the runtime's folder.
  [[nodiscard]] fs::path mount_runtime(const installed_runtime& runtime,
                                       std::vector<mount>& mounts) const;
  void mount_volumes(const function& owner, std::vector<mount>& mounts) const;
  void prepare_command(process_plan& plan, std::vector<mount>& mounts);
  [[nodiscard]] std::uint16_t declared_port() const;
  [[nodiscard]] bool takes_calls(const std::vector<workers::tcp_socket>& listeners);
  void start_server(const resolved_function& function);
  [[nodiscard]] duration guard_ports();
  void record_output(std::string_view line);
  void place_files(const resolved_function& function, const fs::path& code_name);
  [[nodiscard]] net::http_response send(net::client_request request, time_point deadline);
  void pass_connection_on(net::http_response& answered);
  [[nodiscard]] failure explain_silence();
  [[nodiscard]] fs::path as_seen_inside(const char* folder) const;

  host& host_;
  const std::shared_ptr<const environment> env_;
  const worker_id id_;
  const fs::path folder_;
  const std::shared_ptr<stop_flag> stop_ = std::make_shared<stop_flag>();

  time_point guard_ports_at_; ///< For the thread of `run` alone.

  std::mutex files_mutex_; ///< Keeps a load from writing into a folder that was just removed.
  std::shared_ptr<const unpacked_code> code_;

  mutable std::mutex mutex_;
  std::condition_variable phase_changed_;
  phase phase_ = phase::preparing;
  bool killed_ = false;
  bool was_killed_from_outside_ = false;
  bool has_noted_port_ = false;
  std::optional<process> process_;
  endpoint where_;
  std::optional<net::http_client> client_; ///< Keeps the readiness probe's connection for the load.
  std::string function_uid_;
  bool keeps_output_ = true; ///< Until a runtime gets its load call, or a server listens.
  std::string last_output_;
  std::string ending_;
};

} // namespace troupe::local
