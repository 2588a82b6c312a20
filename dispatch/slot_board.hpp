#pragma once

#include "dispatch/function_meter.hpp"
#include "messages/changes.hpp"
#include "messages/leases.hpp"

#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <variant>
#include <vector>

namespace troupe::dispatch {

class slot_board;

/// A place for one call inside one worker. It is free again when this object ends.
class slot {
public:
  slot() = default;
  slot(slot&&) noexcept = default;
  slot& operator=(slot&& other) noexcept;
  ~slot();

  explicit operator bool() const { return board_ != nullptr; }

  [[nodiscard]] const lease& held() const { return *lease_; }

  /// The function as it was when the slot was taken.
  [[nodiscard]] const resolved_function& function() const { return *function_; }

  /// Frees the slot. A `broken` worker gets no more calls.
  void release(time_point now, worker_health health = worker_health::sound);

private:
  friend class slot_board;

  std::shared_ptr<slot_board> board_;
  std::shared_ptr<const lease> lease_;
  function_ptr function_;
};

using slot_or_failure = std::variant<slot, failure>;

/// Identifies a waiting caller on one board.
using ticket = std::uint64_t;

/// One function's leased slots on this router, and the callers who wait for one.
///
/// The function actor decides which leases are here, and when waiting is in vain. I/O threads take
/// and free slots by themselves, and a freed slot passes straight to the first waiter: going
/// through a mailbox for that cost the node half as much CPU again. All of it is under one lock,
/// the function's own, and no callback runs under it.
///
/// A board outlives its actors: a restarted one finds everything here, and calls go on meanwhile.
class slot_board : public std::enable_shared_from_this<slot_board> {
public:
  struct posting {
    std::shared_ptr<const lease> held;
    std::uint32_t slots = 0;   ///< Those that may take calls.
    std::uint32_t surplus = 0; ///< Further ones, which go back as soon as they are empty.
    std::uint32_t in_use = 0;
    time_point last_used;
    std::optional<worker_health> withdrawn; ///< Once set, the lease only drains.
    bool is_breakage_told = false;

    [[nodiscard]] std::uint32_t total() const { return slots + surplus; }
    [[nodiscard]] bool is_open() const { return !withdrawn && slots > 0; }
    void shed(std::uint32_t count);
  };

  /// Slots that have left the board.
  struct vacated {
    std::shared_ptr<const lease> held;
    std::uint32_t slots = 0;
    worker_health health = worker_health::sound;
  };

  struct waiter {
    time_point since;
    time_point deadline;
    /// Called once, on whichever thread has the answer, unless the caller hangs up first.
    std::function<void(slot_or_failure)> deliver;
    ticket id = 0;
  };

  struct queue_summary {
    std::size_t waiting = 0;
    std::size_t overdue = 0;
    time_point next_overdue = never;
  };

  /// Tells the board's actor that it should have a look. Called from any thread.
  using alert = std::function<void(std::shared_ptr<slot_board>)>;

  explicit slot_board(function_ptr function);

  [[nodiscard]] const std::string& function_uid() const { return uid_; }

  /// Null once the function is deleted.
  [[nodiscard]] function_ptr function() const;

  [[nodiscard]] function_meter& meter() { return meter_; }

  // For I/O threads.

  /// The warm path. It overtakes nobody, since no slot is free while anybody waits.
  [[nodiscard]] slot try_take();

  /// Joins the queue, or fails with `at_capacity` if `max_waiting` callers are in it.
  ticket wait(waiter caller, std::size_t max_waiting);
  void hang_up(ticket caller);

  // For the router actor.

  void set_owner(alert owner);

  /// Withdraws every lease of another revision, so no call that starts later can reach old code.
  /// Null fails the waiters with `not_found`.
  void set_function(function_ptr function);

  // For the function actor.

  /// The right to post and collect leases, for as long as the result lives. Null while a
  /// predecessor has it, whose last doings would otherwise be missing from our report.
  [[nodiscard]] std::shared_ptr<void> attend();

  /// Adds to the lease if it is already there.
  void post(const lease& granted, time_point now, worker_health health = worker_health::sound);

  /// Returns false if the lease is not there.
  bool resize(lease_id id, std::int64_t change);

  /// Gives up the next `count` slots that are free, ahead of the waiting callers. It replaces an
  /// earlier debt, and a new lease cancels it: whoever is given a slot may use it.
  void owe(std::uint32_t count);

  /// Gives up unused slots until it has `wanted`: all of a lease that has been idle so long, and
  /// half of any other's, but never its last.
  void offer(std::uint32_t wanted, duration if_idle_for, time_point now);

  /// Withdraws the lease, unless it was in use within `if_idle_for`: then it says for how long
  /// the lease has been idle.
  std::optional<duration> withdraw(lease_id id, duration if_idle_for = {}, time_point now = {});

  /// Removes the slots that were given up and hold no call, and names each broken worker without
  /// waiting for that. The owner is alerted whenever there is something new.
  [[nodiscard]] std::vector<vacated> collect();

  /// Has the owner alerted, once, when a caller next joins or leaves the queue.
  void watch_queue();

  /// Fails the waiters whose deadline is `cutoff` or earlier, and returns the next deadline.
  time_point refuse_until(time_point cutoff, const failure& why);

  /// A caller is overdue once it has waited for `patience`.
  [[nodiscard]] queue_summary summarize_queue(time_point now, duration patience) const;

  [[nodiscard]] std::size_t waiting() const;

  /// How many callers have ever waited.
  [[nodiscard]] std::uint64_t arrivals() const;

  [[nodiscard]] bool has_open_lease() const;
  [[nodiscard]] std::vector<posting> postings() const;

private:
  friend class slot;
  class edit;

  void release(lease_id id, time_point now, worker_health health);

  // These need the lock held.
  void pay_debt();
  [[nodiscard]] slot take();
  [[nodiscard]] posting* find(lease_id id);
  [[nodiscard]] bool is_current(const lease& held) const;

  const std::string uid_;
  function_meter meter_; ///< Has a lock of its own.
  mutable std::mutex mutex_;
  function_ptr function_;
  alert owner_;
  std::vector<posting> postings_;
  std::list<waiter> queue_; ///< A list, because an empty deque takes over 500 bytes.
  std::weak_ptr<void> attendant_;
  ticket last_ticket_ = 0;
  std::uint32_t debt_ = 0;
  bool queue_is_watched_ = true;
};

using board_ptr = std::shared_ptr<slot_board>;

} // namespace troupe::dispatch
