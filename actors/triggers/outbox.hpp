#pragma once

#include "actors/wake_at.hpp"
#include "base/back_off.hpp"
#include "messages/stored_calls.hpp"

#include <map>
#include <optional>
#include <set>
#include <variant>

namespace troupe::actors {

using event_id = std::uint64_t;

struct delivery_rules {
  std::int32_t highest_success = 399;
  std::uint32_t max_retries = 0;
  bool repeats_lost_calls = true; ///< Calls whose router or worker was lost.
  bool keeps_failed = false;      ///< An event that has used up its retries is tried for ever.
  /// From this many failures in a row, the fault is taken to be the function's and not an event's.
  std::uint32_t failing_after = 3;
};

struct delivery_error {
  std::string cause; ///< Empty if there is no error.
  wall_time time = {};

  bool operator==(const delivery_error&) const = default;
};

/// Where order does not matter, up to this many events can keep failing and hold up no other.
inline constexpr std::size_t max_set_aside = 1000;
inline constexpr std::size_t max_set_aside_bytes = 64U << 20U;

/// The delivery that every kind of trigger shares: which of its events to call for, and when to try
/// again. The trigger's source keeps it from growing, by looking at its size.
class outbox {
public:
  struct event {
    event_id id = 0; ///< Lower ones go first.
    function_call call;
    std::optional<std::int32_t> lane = {}; ///< Events that share one wait for each other.
    time_point expires = never;            ///< It is not sent again after this.
  };

  enum class outcome : std::uint8_t {
    delivered,
    failed,
    stored,    ///< It has failed, and is a dead letter now.
    abandoned, ///< It expired or was recalled, or the outbox closed.
  };

  struct ended {
    event_id id = 0;
    outcome how = outcome::abandoned;
    function_call call;
    call_result last; ///< Has a `cause` unless it was delivered.
  };

  /// Report the outcome to `dead_letter_stored`.
  struct store_dead_letter {
    event_id id = 0;
    dead_letter letter;
  };

  using effect = std::variant<function_call, call_withdrawn, store_dead_letter, ended, wake_at>;

  void set_rules(const delivery_rules& rules) { rules_ = rules; }
  /// An event that would be kept beyond its retries is first offered to the ledger.
  void use_dead_letters() { has_dead_letters_ = true; }
  /// An event that pauses between attempts counts as a call.
  void set_max_calls(std::size_t count) { max_calls_ = count; }

  // Events. Each only records; `advance` returns the effects.

  void add(event fresh);
  void answered(call_result result, time_point now, wall_time wall = {});
  void dead_letter_stored(event_id id, bool has_succeeded, time_point now);
  /// The event gets no further attempt.
  void recall(event_id id);
  /// Recalls every event, those yet to come too.
  void close();

  /// Counts an event that was delivered as failed after all.
  void mark_failed(delivery_error why);
  /// Takes over the failure that a predecessor ended with.
  void inherit(delivery_error why);

  [[nodiscard]] std::vector<effect> advance(time_point now);

  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] std::size_t backlog() const { return entries_.size(); }
  [[nodiscard]] std::size_t backlog_bytes() const { return bytes_; }
  [[nodiscard]] std::size_t set_aside() const { return set_aside_.size(); }
  [[nodiscard]] std::size_t in_flight() const { return calling_.size(); }
  [[nodiscard]] std::uint64_t delivered() const { return delivered_; }
  [[nodiscard]] std::uint64_t failed() const { return failed_; }
  /// Why the latest attempt that failed did so. A delivery ends it, unless an event keeps failing.
  [[nodiscard]] delivery_error last_error() const;
  /// Whether so many calls have failed since the last delivery that the trigger does not work.
  [[nodiscard]] bool is_failing() const;
  /// Why the oldest event that is kept beyond its retries has failed. Empty if there is none.
  [[nodiscard]] std::string lasting_failure() const;

private:
  struct entry {
    event held;
    std::uint32_t failures = 0;
    std::uint32_t deaths = 0;
    back_off pauses = {};
    time_point paused_until = never;
    bool is_recalled = false;
  };

  [[nodiscard]] bool is_exempt(const entry& one, call_disposition disposition) const;
  [[nodiscard]] bool has_recovered() const { return delivered_ > delivered_at_error_; }
  void note_error(delivery_error why);
  void keep(const entry& one, const std::string& cause);
  void pause(entry& one, call_result last, time_point now);
  void call_for(entry& one);
  void end(event_id id, outcome how, call_result last = {});

  delivery_rules rules_;
  std::size_t max_calls_ = 1;
  std::map<event_id, entry> entries_;
  std::set<std::pair<std::int32_t, event_id>> lanes_;
  std::set<event_id> ready_;
  std::map<call_id, event_id> calling_;
  std::map<event_id, call_result> storing_; ///< On their way to the ledger. Each counts as a call.
  std::set<std::pair<time_point, event_id>> pausing_;
  std::map<event_id, std::string> kept_; ///< With the failure that used up their retries.
  std::set<event_id> set_aside_;         ///< Kept events that count as no call while they pause.
  std::set<std::pair<time_point, event_id>> parked_; ///< `pausing_` for `set_aside_`.
  std::size_t bytes_ = 0;
  bool has_dead_letters_ = false;
  bool is_closed_ = false;
  std::uint64_t delivered_ = 0;
  std::uint64_t failed_ = 0;
  delivery_error last_error_;
  std::uint64_t delivered_at_error_ = 0;
  std::uint64_t failures_in_a_row_ = 0; ///< Failed events, and calls that reached no worker.
  std::vector<effect> effects_;
};

} // namespace troupe::actors
