#pragma once

#include "base/file_descriptor.hpp"
#include "base/time.hpp"
#include "net/io/io_backend.hpp"

#include <boost/smart_ptr/intrusive_ptr.hpp>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

// Nothing here takes a completion handler. An owner looks at its channels, does what it can, asks
// for what it lacks, and is woken to look again. That suits a proxy, where either side may speak
// or vanish at any moment: there is one place that decides, and no operation to cancel.
namespace troupe::net {

class io_driver;
class wake_timer;
class watched_socket;

/// Woken from the loop, never from inside a call that it made. It may destroy itself when woken.
class io_handler {
public:
  virtual void wake() = 0;

protected:
  ~io_handler() = default;
};

/// One thread's loop. Only `post` and `stop` may be called from another thread.
///
/// Each turn does all the reads and writes that were asked for, notes all their results, and only
/// then wakes owners. So an owner never sees a write whose outcome is open, and a batch of writes
/// wakes the peers' processes once.
class event_loop {
public:
  explicit event_loop(io_backend backend);
  event_loop(const event_loop&) = delete;
  event_loop& operator=(const event_loop&) = delete;
  ~event_loop();

  /// Use channels only while this runs: before, io_uring takes no more than one queue of requests.
  void run();
  void stop();
  void post(std::function<void()> work);

private:
  friend class wake_timer;
  friend class watched_socket;

  using sockets = std::vector<boost::intrusive_ptr<watched_socket>>;

  void prepare_sockets();
  void take_turn();
  void wake_owners();
  void fire_timers(time_point now);
  void count_busy_sockets(time_point now);
  void run_posted();

  std::unique_ptr<io_driver> driver_;
  sockets to_prepare_;
  sockets to_wake_;
  sockets processing_; ///< Swapped with either list above, so that it can refill while processed.
  std::set<std::pair<time_point, wake_timer*>> timers_;
  boost::intrusive_ptr<watched_socket> wakeup_fd_;
  bool is_stopped_ = false;

  // How many sockets were active in the current period, and the batch size that follows from it.
  std::int64_t period_ = 0;
  unsigned busy_sockets_ = 0;
  unsigned busy_periods_ = 0; ///< Consecutive, before the current period.
  unsigned batch_ = 1;

  std::mutex mutex_;
  std::vector<std::function<void()>> posted_;
  bool is_asleep_ = false; ///< Only then must a post write to `wakeup_fd_`.
};

/// Wakes its owner no later than asked, and sometimes earlier. Moving the time later costs
/// nothing, so a busy connection joins the loop's timers once in a while and not once per request.
class wake_timer {
public:
  wake_timer(event_loop& loop, io_handler& owner) : loop_{loop}, owner_{owner} {}
  wake_timer(const wake_timer&) = delete;
  wake_timer& operator=(const wake_timer&) = delete;
  ~wake_timer() { arm(never); } // NOLINT(bugprone-exception-escape): that allocates nothing.

  /// The owner must ask again each time that it is woken.
  void wake_by(time_point deadline) {
    if (deadline < armed_)
      arm(deadline);
  }

private:
  friend class event_loop;

  void arm(time_point deadline);

  event_loop& loop_;
  io_handler& owner_;
  time_point armed_ = never;
};

/// A listening socket.
class acceptor {
public:
  acceptor(event_loop& loop, file_descriptor listener, io_handler& owner);
  acceptor(const acceptor&) = delete;
  acceptor& operator=(const acceptor&) = delete;
  ~acceptor();

  /// The next connection. If there is none yet, the owner is woken when there is, and `errno` is
  /// `EAGAIN`. After any other `errno` the owner must try again by itself.
  [[nodiscard]] file_descriptor accept();

private:
  file_descriptor listener_;
  boost::intrusive_ptr<watched_socket> readiness_;
};

} // namespace troupe::net
