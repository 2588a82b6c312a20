#include "ledger/calls.hpp"

#include "base/digest.hpp"
#include "base/text.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

constexpr duration finished_lifetime = 24h;
constexpr duration dead_lifetime = 30 * 24h;

/// A small backlog must not make results and idempotency keys expire at once.
constexpr tally least_finished{100'000, 32U << 20U};

constexpr std::array finished_states{call_state::succeeded, call_state::cancelled,
                                     call_state::failed};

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

std::string stored_key_of(const new_call& fresh) {
  if (fresh.key.is == repeat_key::type::none)
    return {};
  return std::string(fresh.key.is == repeat_key::type::while_open ? 1 : 0, while_open_mark) +
         sha256{}.add(fresh.key.text).hex().substr(0, 32);
}

std::string fingerprint_of(const new_call& fresh) {
  if (fresh.key.is != repeat_key::type::idempotency)
    return {};
  const auto& request = fresh.request;
  return sha256{}
      .add_parts({fresh.reader, request.method, request.mount, request.path, request.body})
      .hex()
      .substr(0, 32);
}

/// It begins with the time, so that the index of ids grows only at its end.
std::string new_id(const transaction& ledger) {
  return fmt::format("{:012x}{:04x}{:016x}", ledger.now.time_since_epoch().count(),
                     ledger.random() & 0xffffU, ledger.random());
}

} // namespace

std::optional<call_record> find_by_key(transaction& ledger, const backlog_record& backlog,
                                       const std::string& key) {
  return ledger.find<call_record>("WHERE repeat_key = ?1 AND backlog = ?2 AND repeat_key <> ''",
                                  {key, backlog.serial});
}

std::string accept(transaction& ledger, new_call fresh) {
  if (const auto key = stored_key_of(fresh); !key.empty()) {
    if (auto first = find_by_key(ledger, ledger.backlog(backlog_for(fresh)), key)) {
      if (first->fingerprint != fingerprint_of(fresh))
        throw refusal{errc::already_exists, "this Idempotency-Key was used for another request; "
                                            "give each request a key of its own"};
      return std::move(first->id);
    }
  }
  ledger.need_room(fresh.request.size());
  if (const auto obstacle = obstacle_to(ledger, fresh); !obstacle.empty())
    throw refusal{errc::at_capacity, obstacle};
  return add(ledger, std::move(fresh)).id;
}

std::string obstacle_to(transaction& ledger, const new_call& fresh) {
  const auto& backlog = ledger.backlog(backlog_for(fresh));
  const auto& policy = ledger.catalog.policy_of(backlog.key.function);
  const auto has_too_many = backlog.open.calls + backlog.dead.calls >= policy.max_calls;
  if (!has_too_many &&
      backlog.open.bytes + backlog.dead.bytes + fresh.request.size() <= policy.max_bytes)
    return {};
  return fmt::format("the backlog of '{}' is full at {} {}; try again later, {}or raise its {}",
                     backlog.key.function.name, has_too_many ? policy.max_calls : policy.max_bytes,
                     has_too_many ? "calls" : "bytes",
                     backlog.dead.calls > 0 ? "redrive or purge its dead letters, " : "",
                     has_too_many ? "maxBacklogCalls" : "maxBacklogBytes");
}

call_record add(transaction& ledger, new_call fresh) {
  const auto starts = after(ledger.now, fresh.delay);
  call_record call{.id = new_id(ledger),
                   .accepted = ledger.now,
                   .reader = fresh.reader,
                   .fingerprint = fingerprint_of(fresh),
                   .qualifier = split_qualified(fresh.target.name).second,
                   .due = fresh.keeps_order ? wall_time{} : starts,
                   .starts = starts,
                   .depth = fresh.depth,
                   .repeat_key = stored_key_of(fresh)};
  auto& backlog = ledger.backlog(backlog_for(fresh));
  ++backlog.accepted;
  insert(ledger, backlog, call, std::move(fresh.request), {});
  return call;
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
  ledger.insert(call);
  count_in(backlog, call);
  if (call.state == call_state::waiting)
    ledger.note_due(backlog.key, call.due);
}

void save(transaction& ledger, const call_record& before, const call_record& call) {
  ledger.run("UPDATE troupe_calls SET qualifier = ?2, state = ?3, due = ?4, attempts = ?5, "
             "failures = ?6, deaths = ?7, owner = ?8, request_bytes = ?9, answer_bytes = ?10, "
             "status = ?11, reason = ?12, cause = ?13 WHERE serial = ?1",
             {call.serial, call.qualifier, call.state, call.due, call.attempts, call.failures,
              call.deaths, call.owner, call.request_bytes, call.answer_bytes, call.status,
              call.reason, call.cause});
  // Apart from the rest, since SQLite rewrites the index of each column that is named.
  if (call.is_open() != before.is_open())
    ledger.run("UPDATE troupe_calls SET starts = ?2, ended = ?3, depth = ?4, repeat_key = ?5 "
               "WHERE serial = ?1",
               {call.serial, call.starts, call.ended, call.depth, call.repeat_key});
  auto& backlog = ledger.backlog_of(call);
  count_out(backlog, before);
  count_in(backlog, call);
  if (call.state == call_state::waiting)
    ledger.note_due(backlog.key, std::max(call.due, backlog.paused_until));
}

void keep_answer(transaction& ledger, call_record& call, const call_result& answer) {
  if (call.status != 0)
    ledger.run("DELETE FROM troupe_answers WHERE serial = ?1", {call.serial});
  auto headers = answer.headers;
  std::erase_if(headers,
                [](const auto& one) { return equal_ignoring_case(one.first, "set-cookie"); });
  const answer_record kept{call.serial, pack_headers(headers), answer.body};
  ledger.insert(kept);
  call.status = static_cast<std::uint32_t>(answer.status);
  call.answer_bytes = kept.size();
}

void end(transaction& ledger, call_record& call, call_state how) {
  call.state = how;
  call.ended = ledger.now;
  call.due = after(ledger.now, how == call_state::dead ? dead_lifetime : finished_lifetime);
  if (call.repeat_key.starts_with(while_open_mark))
    call.repeat_key.clear();
  auto& backlog = ledger.backlog_of(call);
  backlog.succeeded += how == call_state::succeeded ? 1 : 0;
  backlog.died += how == call_state::dead ? 1 : 0;
  if (how == call_state::dead)
    return;
  ledger.run("DELETE FROM troupe_requests WHERE serial = ?1", {call.serial});
  call.request_bytes = 0;
}

void remove(transaction& ledger, const call_record& call) {
  for (const auto table : {call_record::table, request_record::table, answer_record::table})
    ledger.run(fmt::format("DELETE FROM {} WHERE serial = ?1", table), {call.serial});
  count_out(ledger.backlog_of(call), call);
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
