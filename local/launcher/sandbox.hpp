#pragma once

#include "local/launcher/process.hpp"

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

/// Runs programs under bubblewrap, with their own processes and `/tmp`, the host's network, and of
/// the host's files only what is listed, read-only.
class sandbox {
public:
  /// `hidden` folders stay out of sight even if they lie within a listed one. Throws, with the
  /// reason, if this machine cannot make a sandbox.
  sandbox(const std::vector<fs::path>& extra_folders, std::vector<fs::path> hidden);

  [[nodiscard]] process_plan wrap(process_plan inner, const std::vector<mount>& mounts) const;

  /// As `wrap`, but nothing that the program started is left when it is seen to end, so its files
  /// can then be trusted to hold still.
  [[nodiscard]] process_plan wrap_job(process_plan inner, const std::vector<mount>& mounts) const;

  /// Whether the path lies in one of the listed folders.
  [[nodiscard]] bool shows(const fs::path& path) const;

  /// The program that was asked for, given the process that `wrap`'s plan started. Zero if it is
  /// not running.
  [[nodiscard]] static pid_t inner_process(pid_t outer);

private:
  void bind(const mount& shown, std::vector<std::string>& options) const;

  fs::path program_;
  std::vector<fs::path> hidden_;
  std::vector<fs::path> listed_;
  std::vector<std::string> options_;
};

} // namespace troupe::local
