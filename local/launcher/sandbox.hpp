#pragma once

#include "local/launcher/process.hpp"

#include <memory>

namespace troupe::local {

/// The folders in which a worker's programs are looked for.
inline constexpr const char* system_search_path =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// A host path that a worker may read, and where it appears.
struct mount {
  fs::path source;
  fs::path target;
  bool is_writable = false;
};

/// What every sandbox may see of the host.
struct host_view {
  /// Lists the system's programs and libraries, and `extra_folders`.
  host_view(const std::vector<fs::path>& extra_folders, std::vector<fs::path> secret_folders);

  /// Whether the path lies in one of the listed folders.
  [[nodiscard]] bool shows(const fs::path& path) const;

  std::vector<fs::path> listed;
  std::vector<fs::path> hidden; ///< Hidden even within a listed folder.
};

/// Runs programs with the host's network, filtered system calls, and of the host's files only what
/// is listed, read-only.
class sandbox {
public:
  explicit sandbox(host_view shown) : view{std::move(shown)} {}
  virtual ~sandbox() = default;

  /// Whether a program has its own processes and `/tmp`, and finds each mount at its target.
  /// Otherwise it must use the sources.
  [[nodiscard]] virtual bool has_namespaces() const = 0;

  /// With `is_job`, and with namespaces, nothing that the program started is left when it is seen
  /// to end, so its files can then be trusted to hold still.
  [[nodiscard]] virtual process_plan wrap(process_plan inner, const std::vector<mount>& mounts,
                                          bool is_job) const = 0;

  /// Throws, with the reason, unless a program can run in it.
  void check() const;

  const host_view view;
};

// Each throws, with the reason, if this machine cannot make such a sandbox.
[[nodiscard]] std::shared_ptr<const sandbox> make_bubblewrap_sandbox(const host_view& view);
[[nodiscard]] std::shared_ptr<const sandbox> make_landlock_sandbox(const host_view& view);

/// The program that was asked for, given the process that started its namespaces. Zero if it is not
/// running.
[[nodiscard]] pid_t process_inside(pid_t outer);

/// The user and group of workers under a node that runs as root.
inline constexpr uid_t nobody = 65534;

/// False for a user who is root only in a user namespace with no other user in it.
[[nodiscard]] bool is_real_root();

/// One of the system's programs. Throws if it is not installed.
[[nodiscard]] std::string system_program(const std::string& name, const std::string& package);

} // namespace troupe::local
