#pragma once

#include "ledger/transaction.hpp"

// A stored call's row, from its acceptance to its removal. These keep its backlog's tallies right.
namespace troupe::ledger {

/// Fission's form of a call's id.
inline constexpr std::string_view id_prefix = "asyncinv/";

[[nodiscard]] inline std::string public_id(const std::string& id) {
  return std::string{id_prefix} + id;
}

/// What ending a call may add to a ledger that is full. Its back end keeps a margin for that.
inline constexpr std::size_t small_body_bytes = 4096;

/// The `reason` of a call that is cancelled, or will be once its running attempt has failed.
inline constexpr std::string_view cancelled_reason = "cancelled";

/// How a repeat of a request is known. A key counts within its function.
struct repeat_key {
  enum class type : std::uint8_t {
    none,
    idempotency, ///< It lasts as long as its call's record, and a repeat must be the same request.
    run_id,      ///< It lasts as long, and a repeat's request is discarded.
    while_open,  ///< It ends with its call, and a repeat's request is discarded.
  };

  type is = type::none;
  std::string text = {};
};

struct new_call {
  object_key target; ///< Its name may be qualified.
  request_record request;
  std::uint32_t depth = 0;
  duration delay = {};
  std::string reader = {};
  repeat_key key = {};
  std::string trigger = {};
  bool keeps_order = false;
  std::string actor = {};
};

/// The key of a caller's `Idempotency-Key`. Throws `errc::bad_request` if that is too long.
[[nodiscard]] repeat_key idempotency_key(std::string_view identity, std::string_view text);

/// What a call's record has of its `repeat_key`, and of the request that a repeat must match.
struct repeat_mark {
  std::string key = {};
  std::string fingerprint = {};
};

/// What a repeat must share with the first call.
struct request_parts {
  std::string_view reader = {};
  std::string_view actor = {};
  std::string_view method = {};
  std::string_view mount = {};
  std::string_view path = {};
  std::string_view body = {};
};

[[nodiscard]] repeat_mark mark_of(const repeat_key& key, const request_parts& request = {});

/// The call that this one would repeat. Refuses with `errc::already_exists` if its key was used for
/// another request.
[[nodiscard]] std::optional<call_record> find_first(transaction& ledger, const backlog_key& backlog,
                                                    const repeat_mark& mark);

/// Finds the call's key, and makes it a run if its function is a workflow. Refuses with
/// `errc::bad_request` if it lacks a key.
void address(transaction& ledger, new_call& fresh);

/// Addresses the call, and refuses all that `accept` does. Returns the call that it repeats, if
/// any.
std::optional<call_record> vet(transaction& ledger, new_call& fresh);

struct accepted_call {
  std::string id;
  std::string run = {}; ///< Its id, if the call is one.
  bool is_repeat = false;
};

/// Stores the call, unless it is a repeat. Refuses with `errc::at_capacity` if the backlog is full,
/// and `errc::bad_request` if it lacks a key that its function needs.
accepted_call accept(transaction& ledger, new_call fresh);

/// `key` is as in `call_record::repeat_key`.
[[nodiscard]] std::optional<call_record>
find_by_key(transaction& ledger, const backlog_record& backlog, const std::string& key);

/// Refuses with `errc::at_capacity` if the call's backlog is full.
void need_place(transaction& ledger, const new_call& fresh);

/// Stores the call without any check. If it is a repeat, returns the first instead.
call_record add(transaction& ledger, new_call fresh);

/// Stores only the answer of a call that has just been made, for its repeats.
void add_answered(transaction& ledger, const backlog_key& backlog, const repeat_mark& mark,
                  call_record call, const call_result& answer);

/// The key's first open call in that backlog.
[[nodiscard]] std::optional<call_record>
first_call_of(transaction& ledger, const backlog_key& backlog, const std::string& actor);

/// Stores a call whose record is complete but for its serial and its backlog.
void insert(transaction& ledger, backlog_record& backlog, call_record& call,
            std::optional<request_record> request, std::optional<answer_record> answer);

/// Writes the changes from `before`, which must be what is stored.
void save(transaction& ledger, const call_record& before, call_record& call);

[[nodiscard]] std::optional<answer_record> find_answer(transaction& ledger,
                                                       const call_record& call);

/// Replaces the call's last answer.
void keep_answer(transaction& ledger, call_record& call, const call_result& answer);

/// Gives the call its last state and its time to expire. Its request is kept only in a dead letter
/// or a run.
void end(transaction& ledger, call_record& call, call_state how);

/// A run's history goes with it.
void remove(transaction& ledger, const call_record& call);

/// The first calls of the backlog in that state.
[[nodiscard]] std::vector<call_record> first_calls(transaction& ledger,
                                                   const backlog_record& backlog, call_state state,
                                                   std::uint64_t count,
                                                   wall_time due_by = wall_time::max());

/// Removes the oldest finished calls that are beyond the backlog's limits.
void trim_finished(transaction& ledger, backlog_record& backlog);

/// Removes up to `limit` calls that have expired, and returns how many.
std::size_t sweep_calls(transaction& ledger, std::size_t limit);

} // namespace troupe::ledger
