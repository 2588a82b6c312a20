#pragma once

#include "ledger/runs.hpp"
#include "ledger/topics.hpp"

// A turn's two visits to the ledger. Its commit holds only if the key still has the version that it
// began with, so of two nodes that both own a key, one loses.
namespace troupe::ledger {

/// What the ledger needs to know of a call.
struct turn {
  actor_id actor;
  call_attempt attempt = {};
  repeat_mark mark = {}; ///< Of a direct call with an `Idempotency-Key`.
  std::string reader = {};
  duration lifetime = {};   ///< Of the function's keys.
  std::string version = {}; ///< Of the function, for a run that has none yet.

  [[nodiscard]] bool is_stored() const { return attempt.number > 0; }
  [[nodiscard]] bool is_run() const { return attempt.kind == call_kind::run; }
};

struct turn_start {
  actor_record actor = {};
  std::optional<string_map> fields = {};  ///< All of them, if they are small.
  std::optional<call_result> answer = {}; ///< Of the call that this one repeats.
};

/// How a run's turn has ended.
struct run_outcome {
  call_state state = call_state::waiting; ///< A run that has failed is `dead`.
  wall_time until = indefinitely;
  std::string cause = {};
};

struct turn_changes {
  field_changes fields = {};
  std::optional<wall_time> alarm = {}; ///< Zero cancels it.
  std::optional<std::uint64_t> lifetime = {};
  std::vector<new_call> sends = {};
  std::vector<std::pair<object_key, event>> events = {};
  std::vector<run_signal> signals = {};
  std::vector<new_call> children = {};
  std::vector<actor_id> cancelled_children = {};
  std::optional<run_outcome> run = {};

  [[nodiscard]] bool changes_state() const { return !fields.empty() || alarm || lifetime; }
  [[nodiscard]] std::size_t messages() const {
    return sends.size() + events.size() + signals.size() + children.size() +
           cancelled_children.size();
  }
};

// Each refuses with `errc::conflict` if the key has another version, and with `errc::interrupted`
// if the turn's stored call has ended, or has been taken again.

/// Only a run's writes.
[[nodiscard]] turn_start begin_turn(transaction& ledger, const turn& call);

/// Stores all that the turn has done, or nothing.
void commit_turn(transaction& ledger, const turn& call, const actor_record& began_with,
                 turn_changes changes, const call_result& answer);

/// For a turn that is under way.
[[nodiscard]] actor_record actor_at(transaction& ledger, const actor_id& id, std::uint64_t version);
void commit_checkpoint(transaction& ledger, const actor_id& run, std::uint64_t version,
                       turn_changes changes);

/// Stores a run for a call that has come to a workflow, and ends that call if it is a stored one.
accepted_call start_run(transaction& ledger, const turn& call, new_call run);

/// Deletes a key with its alarm, or a run with its history. Returns whether there was one.
bool delete_actor(transaction& ledger, const actor_id& id);

} // namespace troupe::ledger
