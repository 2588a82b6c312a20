#pragma once

#include "actors/function/growth_gate.hpp"
#include "actors/wake_at.hpp"
#include "dispatch/slot_board.hpp"

#include <map>

namespace troupe::actors {

/// Decides, for one function on one router, which leases are on its board, when to ask for more
/// workers, and when callers wait in vain.
///
/// At most one lookup is open: it states the demand, and callers who arrive meanwhile join it. The
/// board is the record of leases and callers, so a successor can take them over.
class admission {
public:
  using effect = std::variant<holdings, lookup, lease_returned, lease_kept, slots_offered, wake_at>;
  using effects = std::vector<effect>;

  struct counters {
    std::uint64_t lookups = 0;
    std::uint64_t coalesced = 0; ///< Callers who joined another caller's lookup.
    std::uint64_t cold_starts = 0;
    std::uint64_t load_failures = 0;
  };

  admission(std::string router, dispatch::board_ptr board);

  /// Reports the leases on the board, and forgets the open lookup. Until the report is noted, the
  /// leases serve as before, but none is taken or returned: no pool manager may be listening.
  [[nodiscard]] effects report(std::uint64_t round);

  /// Time has passed, or something on the board has changed.
  [[nodiscard]] effects advance(time_point now);

  [[nodiscard]] effects receive(const holdings_noted& message, time_point now);

  /// For the pool manager's other messages. Before our report is noted they belong to an earlier
  /// conversation, and the report undoes them.
  template <class Message>
  [[nodiscard]] effects receive(const Message& message, time_point now) {
    if (!is_noted_)
      return {};
    handle(message, now);
    return advance(now);
  }

  /// Whether there is no lease, no caller and nothing to report.
  [[nodiscard]] bool is_blank() const;

  /// Whether the function is deleted, and its last lease has been returned.
  [[nodiscard]] bool finished() const;

  [[nodiscard]] const counters& totals() const { return totals_; }

private:
  struct back_off {
    failure why;
    time_point until;
  };

  void handle(const lookup_answered& message, time_point now);
  void handle(const lookup_failed& message, time_point now);
  void handle(const lease_recalled& message, time_point now);
  void handle(const lease_resized& message, time_point now);
  void handle(const slots_wanted& message, time_point now);
  void return_slots(time_point now);
  void follow_revision(const resolved_function* function);
  [[nodiscard]] std::optional<failure> refusal(const resolved_function* function,
                                               time_point now) const;
  void expire_waiters(time_point now);
  [[nodiscard]] std::uint32_t demand(const scaling_policy& scaling, time_point now);
  [[nodiscard]] std::uint64_t new_arrivals();
  void send_lookup(std::uint32_t workers);
  [[nodiscard]] bool closes_lookup(std::uint64_t attempt);

  holder me_;
  dispatch::board_ptr board_;
  std::uint64_t arrivals_ = 0;
  std::string revision_;
  std::uint64_t round_ = 0;
  bool is_noted_ = false;
  std::map<worker_id, time_point> broken_; ///< When the pool manager was told of each.
  std::optional<lookup> open_lookup_;
  std::optional<back_off> back_off_;
  time_point next_review_; ///< The queue is reviewed at a bounded rate, however fast callers come.
  time_point last_start_;
  duration start_took_{};
  duration load_took_{};
  growth_gate growth_;
  counters totals_;
  effects effects_;
};

} // namespace troupe::actors
