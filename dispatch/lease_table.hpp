#pragma once

#include "messages/leases.hpp"
#include "resources/resources.hpp"

#include <memory>
#include <optional>
#include <vector>

namespace troupe::dispatch {

/// One function's leases on this router: which slots are in use, and which are to go back. Its
/// board supplies the lock.
class lease_table {
public:
  struct lease_entry {
    std::shared_ptr<const lease> held;
    std::uint32_t slots = 0;   ///< Slots that may take calls.
    std::uint32_t surplus = 0; ///< Further slots, to be returned once empty.
    std::uint32_t in_use = 0;
    time_point last_used;
    std::optional<worker_health> withdrawn; ///< Once set, the lease only drains.
    bool is_broken_reported = false;

    [[nodiscard]] std::uint32_t total() const { return slots + surplus; }
    [[nodiscard]] bool is_open() const { return !withdrawn && slots > 0; }
    void shed(std::uint32_t count);
  };

  /// Slots that have left the board.
  struct returned_slots {
    std::shared_ptr<const lease> held;
    std::uint32_t slots = 0;
    worker_health health = worker_health::healthy;
  };

  /// Takes a slot of the least busy worker. Null if none is free.
  [[nodiscard]] const lease_entry* take(const scaling_policy& scaling);

  /// Frees a slot, and returns whether there is something new to collect.
  [[nodiscard]] bool release(lease_id id, time_point now, worker_health health);

  /// Withdraws every lease of another revision.
  void keep_only(std::string_view revision);

  /// Adds the lease, or only its slots if the table already has it.
  void post(const lease& granted, time_point now, std::optional<worker_health> withdrawn);

  /// Returns false if the table has no such lease.
  bool resize(lease_id id, std::int64_t change);

  /// Yields the next `count` free slots, ahead of the waiting callers. The count replaces an
  /// earlier one, and a new lease cancels it: a router that is given a slot may use it.
  void yield_next(std::uint32_t count);

  /// Gives up unused slots until `wanted` are found: all of a lease that has been idle for
  /// `if_idle_for`, and half of any other lease's, but never its last.
  void offer(std::uint32_t wanted, duration if_idle_for, time_point now);

  /// Withdraws the lease, unless it was in use within `if_idle_for`. In that case, returns how long
  /// the lease has been idle.
  std::optional<duration> withdraw(lease_id id, duration if_idle_for, time_point now);

  /// Removes the slots that were given up and hold no call. A broken worker is reported at once,
  /// even while it has calls.
  [[nodiscard]] std::vector<returned_slots> collect();

  [[nodiscard]] const std::vector<lease_entry>& all() const { return entries_; }

private:
  void yield_free_slots();
  [[nodiscard]] lease_entry* find(lease_id id);

  std::vector<lease_entry> entries_;
  std::uint32_t slots_to_yield_ = 0;
};

} // namespace troupe::dispatch
