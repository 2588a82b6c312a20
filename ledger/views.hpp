#pragma once

#include "ledger/transaction.hpp"

// What users and administrators see of stored calls, and what they may do to them.
namespace troupe::ledger {

struct call_view {
  backlog_key from;
  call_record call;
  std::optional<request_record> request = {};
  std::optional<answer_record> answer = {};
};

/// Without the request and the answer. An empty `ns` stands for any.
[[nodiscard]] std::optional<call_view> find_call(transaction& ledger, const std::string& ns,
                                                 const std::string& id);

/// Where a listing goes on.
struct list_position {
  backlog_key backlog = {};
  call_state state = call_state::waiting;
  wall_time due = {};
  call_serial serial = 0;
};

/// Up to `count` calls after `from`: by backlog, then by state, and then in line. An empty part of
/// `function` stands for all.
[[nodiscard]] std::vector<call_view> list_calls(transaction& ledger, const object_key& function,
                                                std::optional<call_state> state,
                                                const list_position& from, std::uint64_t count,
                                                const std::optional<std::string>& trigger = {});

struct backlog_view {
  backlog_record backlog;
  std::uint64_t running = 0;
  duration oldest = {}; ///< For how long its oldest open call has been due.
};

[[nodiscard]] std::vector<backlog_view> list_backlogs(transaction& ledger,
                                                      const object_key& function);

// Each returns false for a call in a state that it does not apply to.

/// As `cancel_at_once`, but a run that has begun is asked to end itself, so that it can clean up.
bool cancel(transaction& ledger, call_record& call);
/// A running attempt goes on, and no other follows it.
bool cancel_at_once(transaction& ledger, call_record& call);
/// Has a dead letter wait again, with its attempts and its age begun anew.
bool redrive(transaction& ledger, call_record& call);
bool purge(transaction& ledger, call_record& call);

} // namespace troupe::ledger
