#pragma once

#include "local/launcher/host.hpp"
#include "net/blocking/client.hpp"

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

  /// Puts the function's files in place, which takes the time returned, and makes the load call.
  /// Throws `errc::worker_lost` if the runtime was already dead, and otherwise with words for the
  /// function's author.
  duration load(const resolved_function& function);

  /// Asks the runtime to end.
  void terminate();

  /// Ends it and its children, even if it has yet to start.
  void kill();

  [[nodiscard]] endpoint where() const;

  /// The process that we started, and the runtime itself. They differ in a sandbox. Zero if none.
  [[nodiscard]] pid_t outer_process() const;
  [[nodiscard]] pid_t runtime_process() const;

private:
  enum class phase : std::uint8_t { preparing, running, ended };

  [[nodiscard]] process_plan prepare();
  void prepare_command(process_plan& plan, std::vector<mount>& mounts);
  [[nodiscard]] std::uint16_t declared_port() const;
  [[nodiscard]] bool has_taken_declared_port();
  void record_output(std::string_view line);
  void place_files(const resolved_function& function, const fs::path& code_name);
  [[nodiscard]] net::http_stream send(net::client_request request, time_point deadline);
  void keep_connection(net::http_stream& answered);
  void pass_connection_on();
  [[nodiscard]] std::string explain_silence();
  [[nodiscard]] fs::path as_seen_inside(const char* folder) const;

  host& host_;
  const std::shared_ptr<const environment> env_;
  const worker_id id_;
  const fs::path folder_;
  const std::shared_ptr<net::stop_flag> stop_ = std::make_shared<net::stop_flag>();

  std::mutex files_mutex_; ///< Keeps a load from writing into a folder that was just removed.
  std::shared_ptr<const unpacked_code> code_;

  mutable std::mutex mutex_;
  std::condition_variable phase_changed_;
  phase phase_ = phase::preparing;
  bool killed_ = false;
  bool has_noted_port_ = false;
  std::optional<process> process_;
  endpoint where_;
  net::file_descriptor connection_; ///< Idle, from the probe of readiness until the load's end.
  std::string function_uid_;
  bool is_generic_ = true;
  std::string last_output_; ///< While it is generic.
  std::string ending_;
};

} // namespace troupe::local
