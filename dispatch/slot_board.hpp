#pragma once

#include "dispatch/function_meter.hpp"
#include "dispatch/lease_table.hpp"
#include "messages/changes.hpp"
#include "messages/leases.hpp"

#include <atomic>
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
  void release(time_point now, worker_health health = worker_health::healthy);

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
/// and free slots by themselves, and a freed slot passes straight to the first waiter: a mailbox on
/// that path would cost the node half as much CPU again. The board has one lock of its own, and no
/// callback runs under it.
///
/// A board outlives its actors: a restarted actor finds everything here, and calls go on meanwhile.
class slot_board : public std::enable_shared_from_this<slot_board> {
public:
  using lease_entry = lease_table::lease_entry;
  using returned_slots = lease_table::returned_slots;

  struct waiter {
    time_point since;
    time_point deadline;
    /// Called once, on whichever thread has the answer, unless the caller hangs up first.
    std::function<void(slot_or_failure)> deliver;
    bool yields = false; ///< Any caller who does not yield goes first.
    ticket id = 0;
  };

  struct queue_summary {
    std::size_t waiting = 0;
    std::size_t overdue = 0;
    time_point next_overdue = never;
  };

  /// Tells the board's actor that the board has changed. Called from any thread.
  using alert = std::function<void(std::shared_ptr<slot_board>)>;

  explicit slot_board(function_ptr function);

  [[nodiscard]] const std::string& function_uid() const { return uid_; }

  /// Null once the function is deleted.
  [[nodiscard]] function_ptr function() const;

  /// Whether the function is keyed or a workflow. It takes no lock, since every call asks.
  [[nodiscard]] bool takes_turns() const { return takes_turns_; }

  [[nodiscard]] function_meter& meter() { return meter_; }

  // For I/O threads.

  /// The warm path. It overtakes nobody, since no slot is free while anybody waits.
  [[nodiscard]] slot try_take();

  /// Joins the queue, or fails with `at_capacity` if `max_waiting` callers are in it.
  ticket wait(waiter caller, std::size_t max_waiting);
  void hang_up(ticket caller);

  /// What the router keeps for one revision, such as a static function's files. The first caller
  /// makes it, and it goes when the revision does.
  [[nodiscard]] std::shared_ptr<void> attachment(const std::string& revision,
                                                 std::shared_ptr<void> (&make)());

  // For the router actor.

  void set_owner(alert owner);

  /// Withdraws every lease of another revision, so no call that starts later can reach old code.
  /// Null fails the waiters with `not_found`, and a static function gives them empty slots.
  void set_function(function_ptr function);

  /// Where calls go once this board has no function. Null unless another board has the same code.
  [[nodiscard]] std::shared_ptr<slot_board> successor() const;
  void set_successor(std::shared_ptr<slot_board> board);

  // For the function actor.

  /// The right to post and collect leases, for as long as the result lives. Null while a
  /// predecessor has the right, since our report would miss its last changes.
  [[nodiscard]] std::shared_ptr<void> take_control();

  // As in `lease_table`. The owner is alerted whenever there is something new to collect.
  void post(const lease& granted, time_point now, worker_health health = worker_health::healthy);
  bool resize(lease_id id, std::int64_t change);
  void yield_next(std::uint32_t count);
  void offer(std::uint32_t wanted, duration if_idle_for, time_point now);
  std::optional<duration> withdraw(lease_id id, duration if_idle_for = {}, time_point now = {});
  [[nodiscard]] std::vector<returned_slots> collect();

  /// Has the owner alerted, once, when a caller next joins or leaves the queue.
  void watch_queue();

  /// Fails the waiters whose deadline is `cutoff` or earlier, and returns the next deadline.
  time_point refuse_until(time_point cutoff, const failure& why);

  /// A caller is overdue once it has waited for `max_wait`.
  [[nodiscard]] queue_summary summarize_queue(time_point now, duration max_wait) const;

  [[nodiscard]] std::size_t waiting() const;

  /// How many callers have ever waited.
  [[nodiscard]] std::uint64_t arrivals() const;

  /// How many calls have ever given their slot back.
  [[nodiscard]] std::uint64_t ended_calls() const;

  [[nodiscard]] bool has_open_lease() const;
  [[nodiscard]] std::vector<lease_entry> leases() const;

private:
  friend class slot;
  class edit;

  void release(lease_id id, time_point now, worker_health health);

  /// Needs the lock held.
  [[nodiscard]] slot take();
  /// Needs the lock held, and a waiter.
  [[nodiscard]] std::list<waiter>::iterator next_in_line();

  const std::string uid_;
  std::atomic<bool> takes_turns_;
  function_meter meter_; ///< Has a lock of its own.
  mutable std::mutex mutex_;
  function_ptr function_;
  std::shared_ptr<slot_board> successor_;
  std::shared_ptr<void> attachment_;
  alert owner_;
  lease_table leases_;
  std::list<waiter> queue_; ///< A list, because an empty deque takes over 500 bytes.
  std::weak_ptr<void> controller_;
  std::size_t yielding_ = 0; ///< How many of the waiters yield.
  ticket last_ticket_ = 0;
  std::uint64_t ended_calls_ = 0;

  bool queue_is_watched_ = true;
};

using board_ptr = std::shared_ptr<slot_board>;

} // namespace troupe::dispatch
