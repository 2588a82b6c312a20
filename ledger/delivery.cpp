#include "ledger/delivery.hpp"

#include "ledger/actors.hpp"
#include "ledger/outcomes.hpp"
#include "ledger/state.hpp"
#include "ledger/topics.hpp"

namespace troupe::ledger {

namespace {

/// The requests of one function's running calls, which the dispatcher and a router hold in memory.
constexpr std::uint64_t max_running_bytes = 64U << 20U;

/// A rate may start this much of itself at once, since a commit takes time.
constexpr duration rate_burst = 20ms;

constexpr std::size_t most_swept = 1000;
constexpr std::uint64_t any_number = std::numeric_limits<std::int64_t>::max();

duration time_left(const transaction& ledger, const call_record& call, const backlog_rules& rules) {
  return after(call.starts, rules.max_age) - ledger.now;
}

/// A round is all or nothing, so an answer that does not fit would hold up every other call.
call_result within_room(transaction& ledger, call_result result) {
  if (result.status >= 300)
    result.body.resize(std::min(result.body.size(), answer_excerpt_bytes));
  if (result.body.size() <= small_body_bytes || ledger.has_room(result.body.size()))
    return result;
  result.body.resize(small_body_bytes);
  if (result.disposition == call_disposition::answered && result.status < 300) {
    result.disposition = call_disposition::failed;
    result.cause = "the call succeeded, but the ledger's disk had no room for its answer";
  }
  return result;
}

call_kind kind_of(const backlog_key& backlog) {
  if (backlog.trigger == alarms_backlog)
    return call_kind::alarm;
  return backlog.trigger == runs_backlog ? call_kind::run : call_kind::plain;
}

/// The starts that a function's rate allows now.
class allowance {
public:
  allowance(transaction& ledger, const object_key& function)
      : now_{static_cast<std::uint64_t>(ledger.now.time_since_epoch() / 1us)},
        interval_{static_cast<std::uint64_t>(ledger.catalog.policy_of(function).interval / 1us)},
        last_start_{interval_ == 0 ? nullptr : &ledger.backlog({function}).last_start} {
    // The upper bound holds if a clock is set back.
    if (last_start_ != nullptr)
      *last_start_ = std::clamp(*last_start_,
                                now_ - std::max<std::uint64_t>(interval_, rate_burst / 1us), now_);
  }

  [[nodiscard]] std::uint64_t count() const {
    return last_start_ == nullptr ? any_number : (now_ - *last_start_) / interval_;
  }

  void use_one() {
    if (last_start_ != nullptr)
      *last_start_ += interval_;
  }

  [[nodiscard]] wall_time next() const {
    return last_start_ == nullptr ? wall_time{} : after({}, 1us * (*last_start_ + interval_));
  }

private:
  std::uint64_t now_;
  std::uint64_t interval_;
  std::uint64_t* last_start_; ///< Null without a rate.
};

class round_run {
public:
  round_run(transaction& ledger, const process_identity& self) : ledger_{ledger}, self_{self} {}

  void settle_result(const attempt_result& ended) {
    // Anything else means that this result has been settled before, or the call was taken from us.
    if (const auto call = ledger_.find<call_record>("WHERE serial = ?1", {ended.serial});
        call && call->state == call_state::running && call->owner == self_.id &&
        call->attempts == ended.attempt)
      settle(ledger_, *call, within_room(ledger_, ended.result));
  }

  void take_over(const std::set<call_serial>& held) {
    ledger_.header().dispatcher = self_.id;
    for (const auto* backlog : ledger_.backlogs({})) {
      if (backlog->open.calls == 0)
        continue;
      for (const auto& call : first_calls(ledger_, *backlog, call_state::running, any_number))
        if (call.owner == self_.id ? !held.contains(call.serial) : !self_.is_alive(call.owner))
          settle(ledger_, call,
                 {0, call_disposition::unknown, "the node that ran the call was lost"});
      report(*backlog);
    }
  }

  void take_from(const backlog_key& key) {
    auto& backlog = ledger_.backlog(key);
    const auto rules = rules_of(ledger_.catalog, key);
    auto [room, running_bytes] = room_in(backlog, rules);
    allowance starts{ledger_, key.function};
    const auto count = backlog.paused_until > ledger_.now ? 0 : std::min(room, starts.count());
    for (const auto& call :
         first_calls(ledger_, backlog, call_state::waiting, count, ledger_.now)) {
      if (running_bytes >= max_running_bytes)
        break;
      if (time_left(ledger_, call, rules) < 0s) {
        expire(call, rules);
        continue;
      }
      start(call, key);
      starts.use_one();
      --room;
      running_bytes += call.request_bytes;
    }
    report(backlog, starts.next(), room == 0 || running_bytes >= max_running_bytes);
  }

  round_reply reply;

private:
  /// How many more of the backlog's calls may run, and the bytes of its function's running calls.
  [[nodiscard]] std::pair<std::uint64_t, std::uint64_t> room_in(const backlog_record& backlog,
                                                                const backlog_rules& rules) {
    const auto& function = backlog.key.function;
    std::uint64_t of_function = ledger_.catalog.policy_of(function).concurrency;
    std::uint64_t of_backlog = rules.concurrency;
    std::uint64_t bytes = 0;
    for (const auto* sibling : ledger_.backlogs(function)) {
      ledger_.run("SELECT request_bytes FROM troupe_calls WHERE backlog = ?1 AND state = ?2",
                  {sibling->serial, call_state::running}, [&](const row& running) {
                    bytes += running.number(0);
                    of_function -= of_function > 0 ? 1 : 0;
                    of_backlog -= sibling == &backlog && of_backlog > 0 ? 1 : 0;
                  });
    }
    return {std::min(of_function, of_backlog), bytes};
  }

  void expire(const call_record& before, const backlog_rules& rules) {
    auto call = before;
    if (call.cause.empty())
      call.cause = "it waited for longer than " + format_duration(rules.max_age);
    conclude(ledger_, call, endings::expired, rules);
    save(ledger_, before, call);
  }

  void start(const call_record& before, const backlog_key& key) {
    auto call = before;
    call.state = call_state::running;
    call.owner = self_.id;
    ++call.attempts;
    save(ledger_, before, call);
    auto request = ledger_.find<request_record>("WHERE serial = ?1", {call.serial}).value();
    reply.taken.push_back(
        {call.serial,
         key,
         {.target = {{key.function.ns, qualified(key.function.name, call.qualifier)}},
          .method = std::move(request.method),
          .path = std::move(request.path),
          .headers = unpack_headers(request.headers),
          .body = std::move(request.body),
          .wants_answer = true,
          .attempt = {public_id(call.id), call.attempts, call.depth, request.is_forwarded,
                      std::move(request.host), std::move(request.mount), kind_of(key)},
          .turn = {call.actor}}});
  }

  void report(const backlog_record& backlog, wall_time not_before = {}, bool is_blocked = false) {
    const auto first = first_calls(ledger_, backlog, call_state::waiting, 1);
    if (!first.empty() && first[0].due < indefinitely)
      reply.backlogs.push_back(
          {backlog.key, std::max({first[0].due, backlog.paused_until, not_before}), is_blocked});
  }

  transaction& ledger_;
  const process_identity& self_;
};

} // namespace

void settle(transaction& ledger, const call_record& before, const call_result& result) {
  auto call = before;
  auto& backlog = ledger.backlog_of(call);
  const auto rules = rules_of(ledger.catalog, backlog.key);
  const auto next =
      judge(call, result, rules.retry, time_left(ledger, call, rules), ledger.random());
  backlog.attempts += call.attempts == before.attempts ? 1 : 0;
  if (result.disposition == call_disposition::answered)
    keep_answer(ledger, call, result);
  const auto* how = std::get_if<ending>(&next);
  if (call.reason == cancelled_reason && (how == nullptr || *how != endings::success)) {
    end(ledger, call, call_state::cancelled);
  } else if (how != nullptr) {
    conclude(ledger, call, *how, rules);
  } else {
    call.state = call_state::waiting;
    const auto keeps_order = call.due == wall_time{};
    (keeps_order ? backlog.paused_until : call.due) =
        after(ledger.now, std::get<try_again>(next).pause);
  }
  save(ledger, before, call);
  trim_finished(ledger, backlog);
}

round_reply run_round(transaction& ledger, const delivery_round& round,
                      const process_identity& self) {
  if (!round.held && !round.wanted.empty() && ledger.header().dispatcher != self.id)
    throw refusal{errc::conflict, "another node has begun to deliver stored calls"};
  round_run run{ledger, self};
  for (const auto& result : round.results)
    run.settle_result(result);
  if (round.held)
    run.take_over(*round.held);
  for (const auto& key : round.wanted)
    run.take_from(key);
  for (const auto& keyspace : round.abandoned_keyspaces)
    if (!ledger.catalog.limits_of(keyspace))
      erase_keyspace(ledger, keyspace);
  if (round.sweeps)
    run.reply.has_more_to_sweep =
        std::max({sweep_calls(ledger, most_swept), sweep_events(ledger, most_swept),
                  sweep_keys(ledger, most_swept), sweep_actors(ledger, most_swept)}) == most_swept;
  return std::move(run.reply);
}

call_serial add_dead_letter(transaction& ledger, dead_letter letter) {
  const new_call fresh{letter.call.target.function, request_of(std::move(letter.call))};
  ledger.need_room(fresh.request.size());
  need_place(ledger, fresh);
  const auto before = add(ledger, fresh);
  auto call = before;
  call.attempts = call.failures = letter.attempts;
  call.reason = endings::exhausted.reason;
  call.cause = letter.last.cause;
  if (letter.last.disposition == call_disposition::answered)
    keep_answer(ledger, call, within_room(ledger, letter.last));
  end(ledger, call, call_state::dead);
  save(ledger, before, call);
  return call.serial;
}

} // namespace troupe::ledger
