#pragma once

#include "messages/calls.hpp"
#include "resources/versions.hpp"

#include <memory>
#include <set>

// What actors ask of the ledger. None of it crosses nodes: each node reaches the ledger itself.
namespace troupe {

/// Names a stored call within one ledger. A later call has a higher one.
using call_serial = std::uint64_t;

/// A function has a backlog for its asynchronous calls, one for each built-in topic's trigger, one
/// for its keys' alarms, and one for its runs.
struct backlog_key {
  object_key function;
  std::string trigger = {};

  auto operator<=>(const backlog_key&) const = default;
};

// In the place of a trigger's name, which has no brackets.
inline constexpr const char* alarms_backlog = "(alarms)";
inline constexpr const char* runs_backlog = "(runs)";

struct taken_call {
  call_serial serial = 0;
  backlog_key from;
  function_call call; ///< With its `attempt`, and without an id.
};

struct attempt_result {
  call_serial serial = 0;
  std::uint32_t attempt = 0;
  call_result result;
};

/// One commit of the dispatcher's. Repeating it is harmless, if `held` is then set.
struct delivery_round {
  std::vector<attempt_result> results = {};
  /// If set, the dispatcher takes over from any other, and asks about every backlog. Running calls
  /// that neither it nor another live process holds begin to wait again.
  std::optional<std::set<call_serial>> held = {};
  std::vector<backlog_key> wanted = {}; ///< Each gives what is due, within its function's limits.
  std::vector<object_key> abandoned_keyspaces = {};
  bool sweeps = false; ///< Removes some of what has expired.
};

struct backlog_news {
  backlog_key key;
  wall_time due = {};      ///< When its next call may start.
  bool is_blocked = false; ///< It also waits for the end of one of its function's running calls.
};

struct round_reply {
  std::vector<taken_call> taken = {};
  std::vector<backlog_news> backlogs = {}; ///< Those asked about in which a call still waits.
  bool has_more_to_sweep = false;
};

/// A message or an event that has run out of attempts.
struct dead_letter {
  function_call call;
  std::uint32_t attempts = 0;
  call_result last;
};

/// Each member returns at once, and calls back on another thread. All are null without a ledger.
struct ledger_service {
  /// Gets nothing if news may have been missed.
  using listener = std::function<void(std::optional<backlog_news>)>;

  /// A round that fails may still have been committed.
  std::function<void(delivery_round, std::function<void(outcome<round_reply>)>)> run_round;
  std::function<void(dead_letter, std::function<void(outcome<call_serial>)>)> add_dead_letter;
  /// Whether a run needs that version.
  std::function<void(version_ptr, std::function<void(outcome<bool>)>)> has_runs;
  /// Tells of calls that begin to wait, for as long as the result lives.
  std::function<std::shared_ptr<void>(listener)> listen;
};

/// What to tell a user who needs a ledger and has none.
inline constexpr const char* no_ledger =
    "this installation has no ledger; give its nodes --ledger, or the chart ledger.existingSecret "
    "with a PostgreSQL URL";

} // namespace troupe
