#pragma once

#include "local/launcher/code_cache.hpp"
#include "local/launcher/pressure_guard.hpp"
#include "local/launcher/reaper.hpp"
#include "local/launcher/sandbox.hpp"
#include "net/io/open_sockets.hpp"
#include "workers/log_store.hpp"

#include "base/duty.hpp"
#include <map>

namespace troupe::local {

/// The `duty` claim that a process holds while the function has a worker on a port of its own
/// choice.
[[nodiscard]] inline std::string port_claim_of(const std::string& function_uid) {
  return "port of " + function_uid;
}

/// Hands out loopback ports to custom commands, never the same one to two that are running.
class port_registry {
public:
  explicit port_registry(const duty& own) : duty_{own} {}

  [[nodiscard]] std::uint16_t reserve();
  /// For a port that a command has chosen itself.
  void note_taken(std::uint16_t port, const std::string& function_uid);
  /// Also by a worker of our predecessor or successor.
  [[nodiscard]] bool is_taken_by(std::uint16_t port, const std::string& function_uid);
  void release(std::uint16_t port);

private:
  const duty& duty_;
  std::mutex mutex_;
  std::map<std::uint16_t, std::string> reserved_; ///< With the function that took it, if one did.
};

struct host_settings {
  fs::path run_dir;
  fs::path archives_dir;
  fs::path volumes_dir;
  fs::path build_caches_dir;
  fs::path runtimes_dir;
  std::shared_ptr<const sandbox> isolation; ///< Null for none.
  workers::unpack_limits unpacking;
  std::size_t max_starts = 2;
  std::size_t max_generic = 256;
  std::shared_ptr<net::open_sockets> load_connections; ///< Where the proxy looks for a connection.
  fs::path logs_file;
  workers::log_limits log_limits;
  std::shared_ptr<const duty> own_duty;
  std::string function_url; ///< Of the function listener.
  std::string function_key; ///< Signs functions' tokens.
};

/// What this machine's workers share. It outlives any one launcher actor.
class host {
public:
  host(host_settings chosen, const reaper& cleanup);

  /// A path to a socket in the run folder that fits `sun_path`, however long the folder's path is.
  [[nodiscard]] std::string socket_path(const fs::path& within_run_dir) const;

  /// See `sandbox::has_namespaces`.
  [[nodiscard]] bool has_namespaces() const {
    return settings.isolation && settings.isolation->has_namespaces();
  }

  /// Puts a worker or a build in the sandbox, if there is one, and under the limits that all have.
  [[nodiscard]] process_plan confine(process_plan plan, const std::vector<mount>& mounts,
                                     bool is_job) const;

  const host_settings settings;
  const reaper& last_resort;
  code_cache code;
  workers::log_store logs;
  port_registry ports;
  pressure_guard pressure;

private:
  std::vector<std::string> limiters_; ///< Commands that each set a limit, and run the next.
  file_descriptor run_dir_;
};

} // namespace troupe::local
