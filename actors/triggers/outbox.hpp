#pragma once

#include "actors/wake_at.hpp"
#include "messages/back_off.hpp"
#include "messages/triggers/calls.hpp"

#include <map>
#include <optional>
#include <set>
#include <variant>

namespace troupe::actors {

using event_id = std::uint64_t;

struct delivery_rules {
  std::int32_t highest_success = 399;
  std::uint32_t max_retries = 0;
  bool repeats_lost_calls = true; ///< Those that may or may not have run.
};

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
    abandoned, ///< It expired or was recalled, or the outbox closed.
  };

  struct ended {
    event_id id = 0;
    outcome how = outcome::abandoned;
    function_call call;
    call_result last; ///< Has a `cause` unless it was delivered.
  };

  using effect = std::variant<function_call, call_withdrawn, ended, wake_at>;

  void set_rules(const delivery_rules& rules) { rules_ = rules; }
  /// An event that pauses between attempts counts too.
  void set_max_calls(std::size_t count) { max_calls_ = count; }

  // Events. Each only records; `advance` draws the consequences.

  void add(event fresh);
  void answered(call_result result, time_point now);
  /// It starts no further attempt.
  void recall(event_id id);
  /// Recalls every event, those yet to come too.
  void close();

  /// An event that was delivered has turned out to be a failure.
  void overrule(std::string cause);

  [[nodiscard]] std::vector<effect> advance(time_point now);

  [[nodiscard]] bool is_closed() const { return is_closed_; }
  [[nodiscard]] std::size_t backlog() const { return entries_.size(); }
  [[nodiscard]] std::size_t backlog_bytes() const { return bytes_; }
  [[nodiscard]] std::size_t in_flight() const { return calling_.size(); }
  [[nodiscard]] std::uint64_t delivered() const { return delivered_; }
  [[nodiscard]] std::uint64_t failed() const { return failed_; }
  [[nodiscard]] const std::string& last_error() const { return last_error_; }

private:
  struct entry {
    event held;
    std::uint32_t failures = 0;
    back_off pauses = {};
    time_point paused_until = never;
    bool is_recalled = false;
  };

  void call_for(entry& one);
  void end(event_id id, outcome how, call_result last = {});

  delivery_rules rules_;
  std::size_t max_calls_ = 1;
  std::map<event_id, entry> entries_;
  std::set<std::pair<std::int32_t, event_id>> lanes_;
  std::set<event_id> ready_;
  std::map<call_id, event_id> calling_;
  std::set<std::pair<time_point, event_id>> pausing_;
  std::size_t bytes_ = 0;
  bool is_closed_ = false;
  std::uint64_t delivered_ = 0;
  std::uint64_t failed_ = 0;
  std::string last_error_;
  std::vector<effect> effects_;
};

} // namespace troupe::actors
