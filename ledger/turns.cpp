#include "ledger/turns.hpp"

#include "ledger/alarms.hpp"
#include "ledger/delivery.hpp"
#include "ledger/outcomes.hpp"

namespace troupe::ledger {

namespace {

/// State up to this size comes with the call, and so needs no request of the worker's.
constexpr std::uint64_t max_inline_bytes = 4096;
constexpr std::uint64_t bytes_around_field = 8;

[[noreturn]] void refuse_as_outdated() {
  throw refusal{errc::conflict, "the key was changed elsewhere during this turn, which has "
                                "therefore committed nothing; try again"};
}

std::optional<call_record> stored_call_of(transaction& ledger, const turn& call) {
  if (!call.is_stored())
    return std::nullopt;
  auto stored = ledger.find<call_record>(
      "WHERE id = ?1", {std::string_view{call.attempt.call}.substr(id_prefix.size())});
  if (!stored || stored->state != call_state::running || stored->attempts != call.attempt.number)
    throw refusal{errc::interrupted, "the stored call has ended, or has been taken again"};
  return stored;
}

std::optional<call_result> earlier_answer(transaction& ledger, const turn& call) {
  const auto first = find_first(ledger, {call.actor.function}, call.mark);
  if (!first)
    return std::nullopt;
  auto answer = find_answer(ledger, *first);
  if (first->is_open() || !answer)
    throw refusal{errc::conflict, "this Idempotency-Key belongs to an asynchronous call that has "
                                  "no answer; ask for its result instead"};
  call_result result{.disposition = call_disposition::answered,
                     .status = static_cast<std::int32_t>(first->status),
                     .headers = unpack_headers(answer->headers),
                     .body = std::move(answer->body)};
  result.headers.emplace_back("X-Troupe-Call-State", name_of(first->state));
  return result;
}

/// Until it has a step, a run may take any version, and so is not tied to one that cannot load.
void claim_run(transaction& ledger, const turn& call, actor_record& history) {
  history.version = ++ledger.header().last_serial;
  history.updated = ledger.now;
  if (!history.is_pinned || !has_steps(ledger, history))
    history.code = call.version;
  history.is_pinned = !history.code.empty();
  save(ledger, history);
}

/// All that can refuse comes here, before the first write.
void vet_messages(transaction& ledger, turn_changes& changes) {
  for (auto* calls : {&changes.sends, &changes.children})
    for (auto& call : *calls)
      vet(ledger, call);
  for (const auto& [topic, published] : changes.events) {
    ledger.need_room(published.body.size());
    vet(ledger, topic, published);
  }
  for (const auto& signal : changes.signals)
    if (const auto run = find_run(ledger, signal.to); run && !run->call.is_over())
      vet(ledger, signal);
}

void send_messages(transaction& ledger, const actor_id& sender, turn_changes& changes) {
  for (auto& call : changes.sends)
    add(ledger, std::move(call));
  for (const auto& [topic, published] : changes.events)
    add(ledger, topic, published);
  for (auto& child : changes.children)
    start_child(ledger, sender, std::move(child));
  for (const auto& id : changes.cancelled_children)
    if (auto child = find_run(ledger, id))
      cancel(ledger, child->call);
  for (const auto& signal : changes.signals)
    if (const auto run = find_run(ledger, signal.to); run && !run->call.is_over())
      send_vetted_signal(ledger, *run, signal);
}

void write_key(transaction& ledger, const turn& call, actor_record actor,
               const turn_changes& changes) {
  if (changes.alarm)
    actor.alarm = set_alarm(ledger, actor.id, *changes.alarm);
  if (actor.field_count == 0 && actor.alarm == wall_time{})
    return erase_actor(ledger, actor);
  actor.version = ++ledger.header().last_serial;
  actor.updated = ledger.now;
  actor.lifetime = changes.lifetime.value_or(actor.lifetime);
  const auto lifetime = actor.lifetime > 0
                            ? static_cast<std::int64_t>(actor.lifetime) * 1ms
                            : std::chrono::ceil<std::chrono::milliseconds>(call.lifetime);
  const auto lasts = actor.lifetime == actor_record::for_ever || lifetime == 0s;
  actor.expires = lasts ? wall_time{} : ledger.now + lifetime;
  save(ledger, actor, changes.fields);
}

void end_turn_of_run(transaction& ledger, const call_record& before, const run_outcome& outcome,
                     bool has_news, const call_result& answer) {
  if (outcome.state == call_state::succeeded)
    return settle(ledger, before, answer);
  auto call = before;
  auto& backlog = ledger.backlog_of(call);
  ++backlog.attempts;
  call.cause = outcome.cause.substr(0, max_cause_bytes);
  if (outcome.state == call_state::waiting) {
    call.state = call_state::waiting;
    call.due = call.starts = has_news ? ledger.now : std::max(outcome.until, ledger.now);
    call.failures = call.deaths = 0;
  } else if (outcome.state == call_state::dead) {
    keep_answer(ledger, call, answer);
    conclude(ledger, call, endings::run_failed, rules_of(ledger.catalog, backlog.key));
  } else {
    call.reason = cancelled_reason;
    end(ledger, call, call_state::cancelled);
  }
  save(ledger, before, call);
  trim_finished(ledger, backlog);
}

} // namespace

turn_start begin_turn(transaction& ledger, const turn& call) {
  const auto stored = stored_call_of(ledger, call);
  if (auto answer = earlier_answer(ledger, call))
    return {.answer = std::move(answer)};
  turn_start start{read_actor(ledger, call.actor)};
  auto& actor = start.actor;
  if (call.is_run() && stored.value().reason == cancelled_reason)
    throw refusal{errc::interrupted, "the run was cancelled"};
  if (!call.is_run() && !actor.code.empty())
    throw refusal{errc::conflict, "this key is the id of a run from when the function was a "
                                  "workflow; see 'troupe key delete'"};
  if (call.is_run())
    claim_run(ledger, call, actor);
  if (has_expired(ledger, actor))
    actor = {.id = call.actor};
  if (actor.bytes + actor.field_count * bytes_around_field <= max_inline_bytes)
    start.fields = read_all_fields(ledger, actor);
  return start;
}

actor_record actor_at(transaction& ledger, const actor_id& id, std::uint64_t version) {
  auto actor = read_actor(ledger, id);
  if (version == 0 && has_expired(ledger, actor))
    return {.serial = actor.serial, .id = id};
  if (actor.version != version)
    refuse_as_outdated();
  return actor;
}

void commit_turn(transaction& ledger, const turn& call, const actor_record& began_with,
                 turn_changes changes, const call_result& answer) {
  const auto stored = stored_call_of(ledger, call);
  const auto current = actor_at(ledger, call.actor, began_with.version);
  if (find_first(ledger, {call.actor.function}, call.mark))
    refuse_as_outdated();
  // The fields of a key that has expired are still there.
  changes.fields.clears |= current.version == 0 && current.serial != 0 && changes.changes_state();
  auto actor = after_changes(ledger, current, changes.fields);
  vet_messages(ledger, changes);
  if ((stored || !call.mark.key.empty()) && answer.body.size() > small_body_bytes)
    ledger.need_room(answer.body.size());

  if (call.is_run()) {
    save(ledger, actor, changes.fields);
    end_turn_of_run(ledger, stored.value(), changes.run.value(), actor.news != began_with.news,
                    answer);
  } else {
    if (stored)
      settle(ledger, *stored, answer);
    if (call.attempt.kind == call_kind::alarm) { // Its end has changed the key, or erased it.
      const auto left = read_actor(ledger, call.actor);
      actor.serial = left.serial;
      actor.alarm = left.alarm;
    }
    if (changes.changes_state() || call.attempt.kind == call_kind::alarm)
      write_key(ledger, call, std::move(actor), changes);
  }
  send_messages(ledger, call.actor, changes);
  if (!call.mark.key.empty())
    add_answered(ledger, {call.actor.function}, call.mark,
                 {.reader = call.reader, .actor = call.actor.key}, answer);
}

void commit_checkpoint(transaction& ledger, const actor_id& run, std::uint64_t version,
                       turn_changes changes) {
  const auto current = actor_at(ledger, run, version);
  const auto before = first_call_of(ledger, {run.function, runs_backlog}, run.key);
  if (!before || before->state != call_state::running || version == 0)
    refuse_as_outdated();
  auto history = after_changes(ledger, current, changes.fields);
  vet_messages(ledger, changes);

  save(ledger, history, changes.fields);
  if (auto call = *before; call.failures + call.deaths > 0) {
    call.failures = call.deaths = 0;
    save(ledger, *before, call);
  }
  send_messages(ledger, run, changes);
}

accepted_call start_run(transaction& ledger, const turn& call, new_call run) {
  const auto stored = stored_call_of(ledger, call);
  run.trigger = runs_backlog;
  auto accepted = accept(ledger, std::move(run));
  if (stored) { // Its destination is not told, since the run has only begun.
    auto carrier = *stored;
    end(ledger, carrier, call_state::succeeded);
    save(ledger, *stored, carrier);
    trim_finished(ledger, ledger.backlog_of(carrier));
  }
  return accepted;
}

bool delete_actor(transaction& ledger, const actor_id& id) {
  if (const auto run = find_run(ledger, id)) {
    auto call = run->call;
    if (call.is_open()) { // Its parent must not wait for ever.
      end(ledger, call, call_state::cancelled);
      save(ledger, run->call, call);
    }
    remove(ledger, call);
    return true;
  }
  const auto actor = read_actor(ledger, id);
  set_alarm(ledger, id, {});
  erase_actor(ledger, actor);
  return actor.serial != 0 && !has_expired(ledger, actor);
}

} // namespace troupe::ledger
