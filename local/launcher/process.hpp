#pragma once

#include "base/files.hpp"
#include "base/time.hpp"
#include "resources/kinds.hpp"

#include <functional>
#include <vector>

namespace troupe::local {

struct process_plan {
  std::vector<std::string> command; ///< The first word is a path.
  string_map variables;             ///< The whole environment.
  fs::path directory = "/";
  std::vector<file_descriptor> inherited = {}; ///< They become descriptors 3, 4 and so on.
  /// Restricts the thread that then starts the process, and that does nothing else.
  std::function<void()> confine = {};
};

/// What `process::follow` returns for a success.
inline constexpr std::string_view clean_exit = "exited with status 0";

/// Whether a result of `process::follow` means SIGKILL or SIGTERM, also via bubblewrap or a shell.
[[nodiscard]] bool is_kill(std::string_view ending);

/// A child in a session of its own, with its output and errors in one pipe.
class process {
public:
  explicit process(process_plan plan);
  process(const process&) = delete;
  process& operator=(const process&) = delete;

  /// Kills the group if it still runs.
  ~process();

  [[nodiscard]] pid_t id() const { return id_; }

  /// Passes on each line of output until the process ends, and then kills the rest of its group.
  /// Returns how it ended. Its id stays taken until this object ends.
  /// Meanwhile it calls `look`, if there is one, which says when to call it again.
  std::string follow(const std::function<void(std::string_view)>& on_line,
                     const std::function<duration()>& look = {}) const;

  void kill_group() const;

private:
  pid_t id_ = 0;
  file_descriptor output_;
  file_descriptor exit_notice_;
};

/// The direct children of all of a process's threads.
[[nodiscard]] std::vector<pid_t> children_of(pid_t parent);

/// These processes and all their descendants.
[[nodiscard]] std::vector<pid_t> with_descendants(std::vector<pid_t> processes);

/// Looks a bare name up in the folders of `search_path`. Empty if it is in none.
[[nodiscard]] fs::path find_program(const std::string& name, std::string_view search_path);

} // namespace troupe::local
