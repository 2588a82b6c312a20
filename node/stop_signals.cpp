#include "node/stop_signals.hpp"

#include "base/failure.hpp"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <cstring>
#include <utility>

namespace troupe::node {

namespace {

/// From the first process, its value is that one's count of stop signals. Passing those on as they
/// are would make two of one that was sent to all processes.
constexpr int drain_request = SIGUSR1;
constexpr int interruption = SIGURG;

} // namespace

stop_signals::stop_signals() {
  struct sigaction hang_up {};
  sigaction(SIGHUP, nullptr, &hang_up); // Under `nohup`, SIGHUP is already ignored.
  stops_at_hang_up_ = hang_up.sa_handler != SIG_IGN && isatty(STDERR_FILENO) == 1;
  sigemptyset(&blocked_);
  for (const auto signal : {SIGTERM, SIGINT, SIGQUIT, SIGHUP, SIGUSR2, SIGCHLD, drain_request,
                            interruption, successors::signal_number()})
    sigaddset(&blocked_, signal);
  pthread_sigmask(SIG_BLOCK, &blocked_, nullptr);
  (void)std::signal(SIGPIPE, SIG_IGN);
}

void stop_signals::request_drain() const {
  pthread_kill(waiter_, drain_request);
}

void stop_signals::interrupt() const {
  pthread_kill(waiter_, interruption);
}

sigset_t stop_signals::awaited() const {
  auto signals = blocked_;
  if (successors_.empty()) // Each worker's end would wake us.
    sigdelset(&signals, SIGCHLD);
  return signals;
}

void stop_signals::wait() {
  const auto signals = awaited();
  if (siginfo_t signal{}; sigwaitinfo(&signals, &signal) > 0)
    (void)handle_signal(signal);
}

bool stop_signals::arrives_within(duration max_wait) {
  const auto deadline = steady_clock::now() + max_wait;
  for (;; max_wait = std::max(0ns, deadline - steady_clock::now())) {
    const timespec limit{max_wait / 1s, (max_wait % 1s).count()};
    const auto signals = awaited();
    siginfo_t signal{};
    if (sigtimedwait(&signals, &signal, &limit) < 0) {
      if (errno != EINTR)
        return false;
    } else if (handle_signal(signal)) {
      return true;
    }
  }
}

void stop_signals::outlast_successors() {
  while (arrives_within(0s)) { // An announcement may still be queued.
  }
  while (!successors_.empty())
    wait();
  if (const auto& how = successors_.failure())
    throw error{errc::internal, "the node ends, since its " + *how};
}

/// Returns whether the signal starts a stop, or cuts a running drain short.
bool stop_signals::handle_signal(const siginfo_t& signal) {
  const auto number = signal.si_signo;
  const auto value = signal.si_code == SI_QUEUE ? signal.si_value.sival_int : 0;
  if (number == successors::signal_number())
    successors_.note(value);
  if (number == successors::signal_number() || number == SIGCHLD)
    return follow_successors();
  if (number == interruption)
    return false;
  if (number == SIGUSR2 || (number == SIGHUP && !stops_at_hang_up_)) {
    spdlog::info("ignoring SIG{}: 'troupe restart' restarts the node, and SIGTERM stops it",
                 sigabbrev_np(number));
    return false;
  }
  const auto is_order = number != SIGHUP && number != drain_request;
  stop_signal_count_ += is_order ? 1 : 0;
  must_all_stop_ |= number != drain_request;
  pass_stop_on();
  const auto hurries = (is_order && stop_signal_count_ > 1) || value > 1;
  is_hurried_ |= hurries;
  return !std::exchange(is_stopping_, true) || hurries;
}

bool stop_signals::follow_successors() {
  const auto has_ended = successors_.reap();
  must_all_stop_ |= has_ended;
  if (successors_.failure()) { // Nothing can take the node's place until we have gone.
    stop_signal_count_ = 2;
    is_hurried_ = true;
  }
  pass_stop_on();
  return has_ended && (!std::exchange(is_stopping_, true) || is_hurried_);
}

void stop_signals::pass_stop_on() const {
  if (must_all_stop_)
    successors_.signal_all(drain_request, stop_signal_count_);
}

} // namespace troupe::node
