#pragma once

#include "base/time.hpp"
#include "node/successors.hpp"

#include <csignal>
#include <pthread.h>

namespace troupe::node {

/// Blocks the signals that would end the node, in this thread and all later ones, so that none ends
/// it without a drain.
///
/// SIGTERM, SIGINT and SIGQUIT ask for a stop, and a second one cuts the drain short. SIGHUP asks
/// for a stop if the log goes to a terminal, which has then been closed. Otherwise its sender, such
/// as logrotate, expects the node to go on. After a restart, all this goes for the successors too.
class stop_signals {
public:
  stop_signals();

  /// Asks for a stop without counting as a signal. For any thread.
  void request_drain() const;

  /// Ends a `wait`. For any thread.
  void interrupt() const;

  /// Blocks until a signal has come, which may ask for nothing.
  void wait();

  [[nodiscard]] bool is_stopping() const { return is_stopping_; }

  /// Whether the drain is to be cut short.
  [[nodiscard]] bool is_hurried() const { return is_hurried_; }

  /// Whether a stop is asked for within `max_wait`, or during a stop, that the drain be cut short.
  [[nodiscard]] bool arrives_within(duration max_wait);

  /// Blocks for as long as a successor runs. Throws if the serving one has failed.
  void outlast_successors();

private:
  [[nodiscard]] sigset_t awaited() const;
  [[nodiscard]] bool handle_signal(const siginfo_t& signal);
  [[nodiscard]] bool follow_successors();
  void pass_stop_on() const;

  pthread_t waiter_ = pthread_self();
  sigset_t blocked_{};
  bool stops_at_hang_up_ = false;
  bool is_stopping_ = false;
  int stop_signal_count_ = 0; ///< How many of SIGTERM, SIGINT and SIGQUIT have come.
  bool is_hurried_ = false;
  bool must_all_stop_ = false;
  successors successors_;
};

} // namespace troupe::node
