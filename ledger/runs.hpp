#pragma once

#include "ledger/actors.hpp"
#include "ledger/calls.hpp"
#include "ledger/views.hpp"

// A workflow's run is one stored call, which waits whenever the run does. Its history is the state
// of an actor with the run's id. docs/turns.md describes the fields.
namespace troupe::ledger {

inline constexpr const char* step_prefix = "step/";
inline constexpr const char* signal_prefix = "signal/";
inline constexpr const char* cancel_field = "cancel";
inline constexpr const char* parent_field = "parent";

/// The version's name with its code's digest, since a later function of the same name has versions
/// of the same names.
[[nodiscard]] std::string code_of(const function_version& version);
[[nodiscard]] std::string version_in(const std::string& code);

[[nodiscard]] repeat_key key_of_run(const std::string& id);

/// An empty function name stands for any, and refuses with `errc::bad_request` if several fit.
[[nodiscard]] std::optional<call_view> find_run(transaction& ledger, const actor_id& run);
/// The same, but refuses with `errc::not_found`.
[[nodiscard]] call_view get_run(transaction& ledger, const actor_id& run);

[[nodiscard]] bool has_steps(transaction& ledger, const actor_record& history);
[[nodiscard]] bool has_runs(transaction& ledger, const function_version& version);

struct run_signal {
  actor_id to;
  std::string name;
  std::string value; ///< JSON.
};

/// Throws unless a run could take it.
void check(const run_signal& signal);

/// A failed run keeps it for a retry. Refuses with `errc::conflict` if the run has ended otherwise,
/// and `errc::too_large` if its history is full.
call_view send_signal(transaction& ledger, run_signal signal);
/// The two halves of that, for a run that has not ended.
void vet(transaction& ledger, const run_signal& signal);
void send_vetted_signal(transaction& ledger, const call_view& run, const run_signal& signal);

/// `child` has passed `vet`. If it has ended and its parent's history lacks that, it is retried if
/// it has failed, and otherwise the parent is told again.
void start_child(transaction& ledger, const actor_id& parent, new_call child);

/// Returns false unless the open call is a run that has begun.
bool ask_to_cancel(transaction& ledger, call_record& call);

/// Refuses with `errc::conflict` if the run has ended otherwise.
call_view cancel_run(transaction& ledger, const actor_id& id, bool is_forced);

/// Has the run's current turn store nothing more.
void end_checkpoints(transaction& ledger, const actor_id& run);

/// Refuses with `errc::conflict` unless the run has failed.
call_view retry_run(transaction& ledger, const actor_id& id, bool takes_live_version);

/// For a run whose call has ended or been redriven.
void note_run(transaction& ledger, const object_key& function, const call_record& call);

} // namespace troupe::ledger
