#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>

namespace troupe::node {

/// The processes that restarts have started, as the node's first process knows them.
///
/// A shell, systemd or a container runtime watches that first process and sends signals to it. So
/// it stays when it has handed over, as the parent of all later ones: it passes a stop on to them,
/// and ends as the serving one does.
class successors {
public:
  /// Carries what `announce` sends.
  [[nodiscard]] static int signal_number();

  /// Tells the first process of one that now serves, or that has failed and needs to be reaped.
  static void announce(pid_t first, pid_t successor, bool serves);

  /// Takes the value of that signal.
  void note(int announced);

  /// Reaps those that have ended, and takes the announcements that are still queued. Returns
  /// whether the serving one has now been found to have ended.
  [[nodiscard]] bool reap();

  void signal_all(int signal, int value) const;

  [[nodiscard]] bool empty() const { return running_.empty(); }

  /// How the serving one ended, unless that was an orderly stop.
  [[nodiscard]] const std::optional<std::string>& failure() const { return failure_; }

private:
  std::set<pid_t> running_;
  pid_t serving_ = 0;
  std::optional<int> serving_status_; ///< Once it is reaped.
  std::optional<std::string> failure_;
};

} // namespace troupe::node
