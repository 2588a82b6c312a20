#pragma once

#include "local/launcher/code_cache.hpp"
#include "local/launcher/reaper.hpp"
#include "local/launcher/sandbox.hpp"
#include "net/io/open_sockets.hpp"
#include "workers/log_book.hpp"

#include <map>

namespace troupe::local {

/// Hands out loopback ports to custom commands, never the same one to two that are running.
class port_registry {
public:
  [[nodiscard]] std::uint16_t reserve();
  /// For a port that a command has chosen itself.
  void note_taken(std::uint16_t port, const std::string& function_uid);
  [[nodiscard]] bool is_taken_by(std::uint16_t port, const std::string& function_uid);
  void release(std::uint16_t port);

private:
  std::mutex mutex_;
  std::map<std::uint16_t, std::string> reserved_; ///< With the function that took it, if one did.
};

struct host_settings {
  fs::path run_dir;
  fs::path archives_dir;
  fs::path runtimes_dir;
  std::optional<sandbox> isolation;
  workers::unpack_limits unpacking;
  std::size_t max_starts = 2;
  std::size_t max_generic = 256;
  std::shared_ptr<net::open_sockets> first_calls; ///< Where the proxy looks for a connection.
};

/// What this machine's workers share. It outlives any one launcher actor.
class host {
public:
  host(host_settings chosen, const reaper& cleanup);

  /// A path to a socket in the run folder that is short enough for the kernel, wherever that is.
  [[nodiscard]] std::string socket_path(const fs::path& within_run_dir) const;

  const host_settings settings;
  const reaper& last_resort;
  code_cache code;
  workers::log_book logs;
  port_registry ports;

private:
  net::file_descriptor run_dir_;
};

} // namespace troupe::local
