#include "ledger/calls.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"
#include "ledger/alarms.hpp"
#include "ledger/runs.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

constexpr duration finished_lifetime = 24h;
constexpr duration run_lifetime = 7 * 24h;
constexpr duration dead_lifetime = 30 * 24h;

/// A small backlog must not make results and idempotency keys expire at once.
constexpr tally least_finished{100'000, 32U << 20U};

constexpr std::array finished_states{call_state::succeeded, call_state::cancelled,
                                     call_state::failed};

constexpr std::size_t max_idempotency_bytes = 255;

/// Marks a key that ends with its call.
constexpr char while_open_mark = '+';

tally& tally_of(backlog_record& backlog, const call_record& call) {
  if (call.is_open())
    return backlog.open;
  return call.state == call_state::dead ? backlog.dead : backlog.finished;
}

void count_in(backlog_record& backlog, const call_record& call) {
  auto& [calls, bytes] = tally_of(backlog, call);
  ++calls;
  bytes += call.bytes();
}

void count_out(backlog_record& backlog, const call_record& call) {
  auto& [calls, bytes] = tally_of(backlog, call);
  --calls;
  bytes -= call.bytes();
}

backlog_key backlog_for(const new_call& fresh) {
  return {{fresh.target.ns, split_qualified(fresh.target.name).first}, fresh.trigger};
}

std::string digest_of(std::initializer_list<std::string_view> parts) {
  return sha256{}.add_parts(parts).hex().substr(0, 32);
}

/// It begins with the time, so that the index of ids grows only at its end.
std::string new_id(const transaction& ledger) {
  return fmt::format("{:012x}{:04x}{:016x}", ledger.now.time_since_epoch().count(),
                     ledger.random() & 0xffffU, ledger.random());
}

repeat_mark mark_for(const new_call& fresh) {
  const auto& request = fresh.request;
  return mark_of(fresh.key, {fresh.reader, fresh.actor, request.method, request.mount, request.path,
                             request.body});
}

/// A key's calls run in their order, so each is not due before the one ahead has ended. That also
/// keeps a hot key's calls out of the way of other keys'.
void line_up(transaction& ledger, const backlog_record& backlog, call_record& call) {
  if (call.actor.empty() || !backlog.key.trigger.empty())
    return;
  const auto first = first_call_of(ledger, backlog.key, call.actor);
  call.due = first && first->starts <= call.starts ? indefinitely : call.starts;
}

/// For a call with a key or a run, once it has been opened, ended or removed.
void tell_actor(transaction& ledger, const backlog_record& backlog, const call_record& call) {
  if (backlog.key.trigger == alarms_backlog)
    return note_alarm(ledger, {backlog.key.function, call.actor});
  if (backlog.key.trigger == runs_backlog)
    return note_run(ledger, backlog.key.function, call);
  if (const auto next = first_call_of(ledger, backlog.key, call.actor);
      next && next->due == indefinitely) {
    auto freed = *next;
    freed.due = freed.starts;
    save(ledger, *next, freed);
  }
}

answer_record record_of(const call_result& answer) {
  auto headers = answer.headers;
  take_header(headers, "set-cookie");
  return {0, pack_headers(headers), answer.body};
}

} // namespace

repeat_key idempotency_key(std::string_view identity, std::string_view text) {
  if (text.empty())
    return {};
  if (text.size() > max_idempotency_bytes)
    throw error{errc::bad_request,
                fmt::format("an idempotency key may have at most {} bytes", max_idempotency_bytes)};
  return {repeat_key::type::idempotency, fmt::format("{}\n{}", identity, text)};
}

repeat_mark mark_of(const repeat_key& key, const request_parts& request) {
  if (key.is == repeat_key::type::none)
    return {};
  repeat_mark mark{digest_of({key.text})};
  if (key.is == repeat_key::type::while_open)
    mark.key.insert(mark.key.begin(), while_open_mark);
  if (key.is == repeat_key::type::idempotency)
    mark.fingerprint = digest_of(
        {request.reader, request.actor, request.method, request.mount, request.path, request.body});
  return mark;
}

std::optional<call_record> find_by_key(transaction& ledger, const backlog_record& backlog,
                                       const std::string& key) {
  return ledger.find<call_record>("WHERE repeat_key = ?1 AND backlog = ?2 AND repeat_key <> ''",
                                  {key, backlog.serial});
}

std::optional<call_record> first_call_of(transaction& ledger, const backlog_key& backlog,
                                         const std::string& actor) {
  const auto* known = ledger.find_backlog(backlog);
  if (known == nullptr)
    return std::nullopt;
  return ledger.find<call_record>("WHERE actor = ?1 AND backlog = ?2 AND ended = 0 AND actor <> '' "
                                  "ORDER BY starts, serial LIMIT 1",
                                  {actor, known->serial});
}

std::optional<call_record> find_first(transaction& ledger, const backlog_key& backlog,
                                      const repeat_mark& mark) {
  const auto* known = mark.key.empty() ? nullptr : ledger.find_backlog(backlog);
  auto first = known != nullptr ? find_by_key(ledger, *known, mark.key) : std::nullopt;
  if (first && !mark.fingerprint.empty() && first->fingerprint != mark.fingerprint)
    throw refusal{errc::already_exists, "this Idempotency-Key was used for another request; "
                                        "give each request a key of its own"};
  return first;
}

void address(transaction& ledger, new_call& fresh) {
  const auto& [keyed, is_workflow] = ledger.catalog.turns_of(backlog_for(fresh).function);
  if (is_workflow)
    fresh.trigger = runs_backlog;
  if (fresh.actor.empty() && (keyed || is_workflow)) {
    auto key = key_of(keyed ? &*keyed : nullptr, unpack_headers(fresh.request.headers),
                      fresh.request.path);
    if (const auto* why = std::get_if<failure>(&key))
      throw refusal{*why};
    fresh.actor = std::get<std::string>(std::move(key));
  }
  if (fresh.trigger != runs_backlog)
    return;
  if (fresh.key.is == repeat_key::type::while_open)
    throw refusal{errc::bad_request,
                  "a workflow takes no X-Fission-Dedup-Key; give an Idempotency-Key instead"};
  const auto is_named_by_key = fresh.actor.empty() && fresh.key.is == repeat_key::type::idempotency;
  if (fresh.actor.empty())
    fresh.actor = is_named_by_key ? digest_of({fresh.key.text}) : new_id(ledger);
  fresh.key = key_of_run(fresh.actor);
  if (is_named_by_key)
    fresh.key.is = repeat_key::type::idempotency;
}

std::optional<call_record> vet(transaction& ledger, new_call& fresh) {
  address(ledger, fresh);
  if (auto first = find_first(ledger, backlog_for(fresh), mark_for(fresh)))
    return first;
  if (fresh.trigger == runs_backlog &&
      read_actor(ledger, {backlog_for(fresh).function, fresh.actor}).is_key())
    throw refusal{errc::bad_request, "this id is a key from before the function was a workflow; "
                                     "see 'troupe key delete'"};
  ledger.need_room(fresh.request.size());
  need_place(ledger, fresh);
  return std::nullopt;
}

accepted_call accept(transaction& ledger, new_call fresh) {
  const auto first = vet(ledger, fresh);
  auto run = fresh.trigger == runs_backlog ? fresh.actor : "";
  return {first ? first->id : add(ledger, std::move(fresh)).id, std::move(run), first.has_value()};
}

void need_place(transaction& ledger, const new_call& fresh) {
  const auto& backlog = ledger.backlog(backlog_for(fresh));
  const auto& policy = ledger.catalog.policy_of(backlog.key.function);
  const auto has_too_many = backlog.open.calls + backlog.dead.calls >= policy.max_calls;
  if (!has_too_many &&
      backlog.open.bytes + backlog.dead.bytes + fresh.request.size() <= policy.max_bytes)
    return;
  throw refusal{
      errc::at_capacity,
      fmt::format("the backlog of '{}' is full at {} {}; try again later, {}or raise its {}",
                  backlog.key.function.name, has_too_many ? policy.max_calls : policy.max_bytes,
                  has_too_many ? "calls" : "bytes",
                  backlog.dead.calls > 0 ? "redrive or purge its dead letters, " : "",
                  has_too_many ? "maxBacklogCalls" : "maxBacklogBytes")};
}

call_record add(transaction& ledger, new_call fresh) {
  auto& backlog = ledger.backlog(backlog_for(fresh));
  auto [key, fingerprint] = mark_for(fresh);
  if (auto first = key.empty() ? std::nullopt : find_by_key(ledger, backlog, key))
    return std::move(*first);
  const auto starts = after(ledger.now, fresh.delay);
  call_record call{.id = new_id(ledger),
                   .accepted = ledger.now,
                   .reader = fresh.reader,
                   .fingerprint = std::move(fingerprint),
                   .qualifier = split_qualified(fresh.target.name).second,
                   .actor = fresh.actor,
                   .due = fresh.keeps_order ? wall_time{} : starts,
                   .starts = starts,
                   .depth = fresh.depth,
                   .repeat_key = std::move(key)};
  ++backlog.accepted;
  insert(ledger, backlog, call, std::move(fresh.request), {});
  return call;
}

void add_answered(transaction& ledger, const backlog_key& backlog, const repeat_mark& mark,
                  call_record call, const call_result& answer) {
  call.id = new_id(ledger);
  call.repeat_key = mark.key;
  call.fingerprint = mark.fingerprint;
  call.state = call_state::succeeded;
  call.accepted = call.starts = call.ended = ledger.now;
  call.due = after(ledger.now, finished_lifetime);
  call.attempts = 1;
  call.status = static_cast<std::uint32_t>(answer.status);
  insert(ledger, ledger.backlog(backlog), call, {}, record_of(answer));
  trim_finished(ledger, ledger.backlog(backlog));
}

void insert(transaction& ledger, backlog_record& backlog, call_record& call,
            std::optional<request_record> request, std::optional<answer_record> answer) {
  call.serial = ++ledger.header().last_serial;
  call.backlog = backlog.serial;
  const auto attach = [&](auto& part) -> std::uint64_t {
    if (!part)
      return 0;
    part->serial = call.serial;
    ledger.insert(*part);
    return part->size();
  };
  call.request_bytes = attach(request);
  call.answer_bytes = attach(answer);
  if (call.is_open())
    line_up(ledger, backlog, call);
  ledger.insert(call);
  count_in(backlog, call);
  if (call.state == call_state::waiting)
    ledger.note_due(backlog.key, call.due);
}

void save(transaction& ledger, const call_record& before, call_record& call) {
  auto& backlog = ledger.backlog_of(call);
  if (call.is_open() && !before.is_open())
    line_up(ledger, backlog, call);
  ledger.run("UPDATE troupe_calls SET qualifier = ?2, state = ?3, due = ?4, attempts = ?5, "
             "failures = ?6, deaths = ?7, owner = ?8, request_bytes = ?9, answer_bytes = ?10, "
             "status = ?11, reason = ?12, cause = ?13 WHERE serial = ?1",
             {call.serial, call.qualifier, call.state, call.due, call.attempts, call.failures,
              call.deaths, call.owner, call.request_bytes, call.answer_bytes, call.status,
              call.reason, call.cause});
  // Apart from the rest, since SQLite rewrites the index of each column that is named.
  if (call.is_open() != before.is_open() || call.starts != before.starts)
    ledger.run("UPDATE troupe_calls SET starts = ?2, ended = ?3, depth = ?4, repeat_key = ?5 "
               "WHERE serial = ?1",
               {call.serial, call.starts, call.ended, call.depth, call.repeat_key});
  count_out(backlog, before);
  count_in(backlog, call);
  if (call.state == call_state::waiting)
    ledger.note_due(backlog.key, std::max(call.due, backlog.paused_until));
  if (!call.actor.empty() && call.is_open() != before.is_open())
    tell_actor(ledger, backlog, call);
}

std::optional<answer_record> find_answer(transaction& ledger, const call_record& call) {
  return ledger.find<answer_record>("WHERE serial = ?1", {call.serial});
}

void keep_answer(transaction& ledger, call_record& call, const call_result& answer) {
  if (call.status != 0)
    ledger.run("DELETE FROM troupe_answers WHERE serial = ?1", {call.serial});
  auto kept = record_of(answer);
  kept.serial = call.serial;
  ledger.insert(kept);
  call.status = static_cast<std::uint32_t>(answer.status);
  call.answer_bytes = kept.size();
}

void end(transaction& ledger, call_record& call, call_state how) {
  call.state = how;
  call.ended = ledger.now;
  auto& backlog = ledger.backlog_of(call);
  const auto lifetime = backlog.key.trigger == runs_backlog ? run_lifetime : finished_lifetime;
  call.due = after(ledger.now, how == call_state::dead ? dead_lifetime : lifetime);
  if (call.repeat_key.starts_with(while_open_mark))
    call.repeat_key.clear();
  backlog.succeeded += how == call_state::succeeded ? 1 : 0;
  backlog.died += how == call_state::dead ? 1 : 0;
  if (how == call_state::dead || backlog.key.trigger == runs_backlog)
    return;
  ledger.run("DELETE FROM troupe_requests WHERE serial = ?1", {call.serial});
  call.request_bytes = 0;
}

void remove(transaction& ledger, const call_record& call) {
  for (const auto table : {call_record::table, request_record::table, answer_record::table})
    ledger.run(fmt::format("DELETE FROM {} WHERE serial = ?1", table), {call.serial});
  auto& backlog = ledger.backlog_of(call);
  count_out(backlog, call);
  if (backlog.key.trigger == runs_backlog)
    erase_actor(ledger, read_actor(ledger, {backlog.key.function, call.actor}));
}

std::vector<call_record> first_calls(transaction& ledger, const backlog_record& backlog,
                                     call_state state, std::uint64_t count, wall_time due_by) {
  return ledger.select<call_record>(
      "WHERE backlog = ?1 AND state = ?2 AND due <= ?3 ORDER BY due, serial LIMIT ?4",
      {backlog.serial, state, due_by, count});
}

void trim_finished(transaction& ledger, backlog_record& backlog) {
  const auto& policy = ledger.catalog.policy_of(backlog.key.function);
  const auto is_over = [&] {
    return backlog.finished.calls > std::max(policy.max_calls, least_finished.calls) ||
           backlog.finished.bytes > std::max(policy.max_bytes, least_finished.bytes);
  };
  // A limit that has been lowered is reached in steps.
  constexpr int most_at_once = 256;
  for (int removed = 0; removed < most_at_once && is_over(); ++removed) {
    std::vector<call_record> oldest;
    for (const auto state : finished_states)
      std::ranges::move(first_calls(ledger, backlog, state, 1), std::back_inserter(oldest));
    if (oldest.empty())
      return;
    remove(ledger, std::ranges::min(oldest, {}, &call_record::due));
  }
}

std::size_t sweep_calls(transaction& ledger, std::size_t limit) {
  std::size_t removed = 0;
  const auto sweep = [&](const backlog_record& backlog, call_state state) {
    for (const auto& call : first_calls(ledger, backlog, state, limit - removed, ledger.now)) {
      remove(ledger, call);
      ++removed;
    }
  };
  for (const auto* backlog : ledger.backlogs({})) {
    if (backlog->dead.calls > 0)
      sweep(*backlog, call_state::dead);
    for (const auto state : finished_states)
      if (backlog->finished.calls > 0)
        sweep(*backlog, state);
    const wall_time last_start{std::chrono::milliseconds{backlog->last_start / 1000}};
    if (backlog->open.calls + backlog->dead.calls + backlog->finished.calls == 0 &&
        after(last_start, ledger.catalog.policy_of(backlog->key.function).interval) <= ledger.now)
      ledger.remove(*backlog);
  }
  return removed;
}

} // namespace troupe::ledger
