#include "turns/runner.hpp"

#include "base/url.hpp"
#include "net/http/parser.hpp"
#include "net/proxy/answers.hpp"
#include "turns/refusals.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::turns {

using enum call_disposition;
using ledger::access;

struct runner::open_turn {
  function_call call; ///< Until a worker has it.
  call_service::listener then;
  function_ptr function;
  time_point since; ///< Of its wait, and then of its turn.
  call_id id = call.id;
  audience told = audience_of(call);
  bool is_for_client = !call.turn.identity.empty();
  bool wants_answer = call.wants_answer;
  ledger::turn plan = {};
  std::string key = {}; ///< With its namespace and function.
  std::vector<std::string> chain = {};
  sender as_sender = {};
  bool has_passed = false;
  // These change under the lock.
  std::optional<ledger::turn_start> start = {};
  bool has_begun = false; ///< Until it is finished.
  bool is_claimed = false;

  [[nodiscard]] duration timeout() const { return function->source->spec.limits.timeout; }
};

namespace {

void tell(const call_service::listener& then, call_id id, call_result result) {
  result.id = id;
  then(std::move(result));
}

object_key function_of(const function_call& call) {
  return {call.target.function.ns, split_qualified(call.target.function.name).first};
}

std::vector<std::string> chain_in(std::string_view header) {
  std::vector<std::string> chain;
  for (const auto key : split(header, ','))
    if (!key.empty() && chain.size() <= max_call_depth)
      chain.push_back(percent_decode(key).value_or(""));
  return chain;
}

std::string header_for(std::vector<std::string> chain, const std::string& last) {
  chain.push_back(last);
  std::ranges::transform(chain, chain.begin(), percent_encode);
  return join(chain, ",");
}

std::string describe_cycle(std::vector<std::string> keys) {
  for (auto& key : keys)
    key.erase(0, key.find('/') + 1); // All have the same namespace.
  return "the calls form a cycle: " + join(keys, " -> ") +
         "; each would wait for the next, so use send for one of them";
}

std::string queue_is_full() {
  return fmt::format("{} calls, or {} MiB, wait for this key; try again later",
                     key_queues::max_waiting, key_queues::max_waiting_bytes >> 20U);
}

ledger::repeat_key repeat_key_of(const function_call& call) {
  // A stored call's was used when it was accepted.
  return ledger::idempotency_key(
      call.turn.identity,
      call.attempt.number > 0 ? "" : find_header(call.headers, "Idempotency-Key"));
}

ledger::turn plan_for(const function_call& call, const resolved_function& function) {
  const auto& keyed = function.source->spec.keyed;
  ledger::turn plan{.actor = {function_of(call), call.turn.key},
                    .attempt = call.attempt,
                    .reader = call.turn.reader,
                    .lifetime = keyed ? keyed->lifetime : 0s,
                    .version = function.version ? ledger::code_of(*function.version) : ""};
  plan.mark = ledger::mark_of(repeat_key_of(call), {plan.reader, call.turn.key, call.method,
                                                    call.attempt.mount, call.path, call.body});
  return plan;
}

} // namespace

void runner::call(function_call wanted, call_service::listener then) {
  const auto function = around_.find(wanted.target.function);
  const auto kind = wanted.attempt.kind;
  if (!function || (kind == call_kind::plain && !function->source->spec.takes_turns()))
    return around_.workers.call(std::move(wanted), std::move(then));
  const auto& spec = function->source->spec;
  const auto id = wanted.id;
  if (!around_.submit)
    return tell(then, id, refusal(answered, 501, "no_ledger", no_ledger));
  try {
    if (kind == call_kind::alarm && (!spec.keyed || spec.is_workflow()))
      throw error{errc::bad_request, "the function has an alarm, but is no longer keyed"};
    if (wanted.turn.key.empty())
      wanted.turn.key = value_of(key_of(spec.keyed.get(), wanted.headers, wanted.path));
    (void)repeat_key_of(wanted);
  } catch (const error& problem) {
    return tell(then, id, refusal_of_call(failure_of(problem), audience_of(wanted)));
  }
  if (spec.is_workflow() && kind == call_kind::plain)
    return start_run(std::move(wanted), then);
  if (around_.owners.call && !wanted.turn.is_placed)
    return send_to_owner(std::move(wanted), std::move(then));
  enqueue(std::make_shared<open_turn>(
      open_turn{std::move(wanted), std::move(then), function, around_.now()}));
}

void runner::start_run(function_call wanted, const call_service::listener& then) {
  const ledger::turn plan{.actor = {}, .attempt = wanted.attempt};
  const auto id = wanted.id;
  const auto told = audience_of(wanted);
  ledger::new_call run{.target = wanted.target.function,
                       .request = {},
                       .depth = wanted.attempt.depth,
                       .key = repeat_key_of(wanted),
                       .actor = wanted.turn.key};
  run.request = ledger::request_of(std::move(wanted));
  const auto bytes = run.request.size();
  const auto started = std::make_shared<ledger::accepted_call>();
  around_.submit(
      access::write, bytes,
      [=, run = std::move(run)](ledger::transaction& records) mutable {
        *started = ledger::start_run(records, plan, std::move(run));
      },
      [=](const std::optional<failure>& why) {
        tell(then, id,
             why ? refusal_of_call(*why, told)
                 : call_result{.disposition = answered,
                               .status = 202,
                               .headers = {{"Content-Type", "application/json"}},
                               .body = describe_accepted(*started)});
      });
}

void runner::send_to_owner(function_call wanted, call_service::listener then) {
  wanted.turn.is_placed = true;
  {
    const std::scoped_lock lock{mutex_};
    at_owners_.insert(wanted.id);
  }
  around_.owners.call(std::move(wanted), [this, then = std::move(then)](call_result result) {
    {
      const std::scoped_lock lock{mutex_};
      at_owners_.erase(result.id);
    }
    then(std::move(result));
  });
}

void runner::enqueue(const turn_ptr& turn) {
  auto& call = turn->call;
  turn->plan = plan_for(call, *turn->function);
  turn->key = turn->plan.actor.text();
  turn->as_sender = {turn->plan.actor.function, ledger::context_in(call.headers),
                     call.attempt.depth + 1};
  if (const auto chain = take_header(call.headers, chain_header); turn->is_for_client)
    turn->chain = chain_in(chain);
  key_queues::entry entry{turn->id, turn->key, call.body.size(), turn->chain};

  std::unique_lock lock{mutex_};
  const auto cycle = queues_.cycle_with(entry);
  // A key has only one stored call here at a time, and refusing that would pause other keys' too.
  const auto has_room = turn->plan.is_stored() || queues_.has_room_for(entry);
  if (!cycle.empty() || !has_room) {
    lock.unlock();
    return end(turn, has_room ? refusal(answered, 508, "call_cycle", describe_cycle(cycle))
                              : refusal(not_sent, 429, "key_busy", queue_is_full()));
  }
  turns_[turn->id] = turn;
  const auto is_first = queues_.join(std::move(entry));
  lock.unlock();
  if (is_first)
    begin(turn);
}

void runner::begin(const turn_ptr& turn) {
  const auto has_company = claims_.are_needed();
  std::unique_lock lock{mutex_};
  const auto needs_claim = has_company || !expected_company_.expired();
  turn->has_begun = true;
  turn->is_claimed = needs_claim;
  lock.unlock();
  if (needs_claim)
    claims_.claim(turn->key, [this, turn] { read_state(turn); });
  else
    read_state(turn);
}

std::shared_ptr<void> runner::expect_company() {
  const std::scoped_lock lock{mutex_};
  auto expectation = std::make_shared<bool>();
  expected_company_ = expectation;
  for (const auto& [id, turn] : turns_) {
    if (turn->has_begun && !turn->is_claimed) {
      turn->is_claimed = true;
      claims_.claim_free(turn->key);
    }
  }
  return expectation;
}

void runner::read_state(const turn_ptr& turn) {
  const auto start = std::make_shared<ledger::turn_start>();
  around_.submit(
      turn->plan.is_run() ? access::write : access::read, 0,
      [=](ledger::transaction& records) { *start = ledger::begin_turn(records, turn->plan); },
      [=, this](const std::optional<failure>& why) {
        if (why)
          finish(turn, refusal_of_call(*why, turn->told));
        else if (start->answer)
          finish(turn, std::move(*start->answer));
        else
          run(turn, std::move(*start));
      });
}

void runner::run(const turn_ptr& turn, ledger::turn_start start) {
  auto& call = turn->call;
  if (const auto& code = start.actor.code; turn->plan.is_run() && !code.empty()) {
    const auto name = ledger::version_in(code);
    call.target.function.name = qualified(turn->plan.actor.function.name, name);
    auto pinned = around_.find(call.target.function);
    if (!pinned || !pinned->version || ledger::code_of(*pinned->version) != code)
      return finish(turn, refusal(failed, 500, "turn_failed",
                                  "the run's version " + name +
                                      " is gone; see 'troupe workflow runs retry --latest'"));
    turn->function = std::move(pinned);
  }
  call.wants_answer = true;
  net::append_header(call.turn.head_lines, turn_header,
                     describe_turn(turn->plan, start, turn->timeout()));
  net::append_header(call.turn.head_lines, chain_header, header_for(turn->chain, turn->key));
  {
    const std::scoped_lock lock{mutex_};
    turn->start = std::move(start);
  }
  around_.workers.call(std::move(call),
                       [this, turn](call_result answer) { commit(turn, std::move(answer)); });
}

void runner::commit(const turn_ptr& turn, call_result answer) {
  const auto fail = [this, turn](const failure& why) {
    auto result = refusal_of_commit(why, turn->told);
    if (result.status == 500)
      spdlog::warn("a turn of function {} has failed: {}", turn->plan.actor.function.text(),
                   valid_utf8(why.message));
    finish(turn, std::move(result));
  };
  const auto text = take_header(answer.headers, changes_header);
  if (answer.disposition == failed && !find_header(answer.headers, net::refused_header).empty())
    return fail({errc::bad_request, answer.cause});
  const auto& plan = turn->plan;
  // Only a client takes a 4xx for an answer. Others repeat the call, or may later.
  const auto commits =
      answer.status < (turn->is_for_client ? 500 : 300) || (plan.is_run() && !text.empty());
  if (answer.disposition != answered || !commits)
    return finish(turn, std::move(answer));
  if (!turn->is_for_client && !plan.is_stored())
    answer.status = 200; // Fission's queue triggers would repeat any other.

  auto read = attempt([&] {
    return text.empty()
               ? ledger::turn_changes{}
               : read_changes(base64_decode(text).value_or(""), turn->as_sender, around_.find);
  });
  if (const auto* why = std::get_if<failure>(&read))
    return fail(*why);
  auto& changes = std::get<ledger::turn_changes>(read);
  if (changes.run.has_value() != plan.is_run())
    return fail({errc::bad_request, plan.is_run() ? "the function did not answer as a workflow"
                                                  : "only a workflow's changes may have 'run'"});
  const auto writes = changes.changes_state() || changes.messages() > 0 || plan.is_stored() ||
                      !plan.mark.key.empty();
  // All that it has seen was read at one moment.
  if (!writes && turn->start.value().fields)
    return finish(turn, std::move(answer));

  // The ledger keeps the order, so the next turn's read may join this commit's transaction.
  std::unique_lock lock{mutex_};
  const auto passes_early = !turn->is_claimed;
  lock.unlock();
  turn->has_passed = passes_early;
  const auto held = std::make_shared<call_result>(std::move(answer));
  around_.submit(
      writes ? access::write : access::read, text.size() + held->body.size(),
      [=, changes = std::move(changes)](ledger::transaction& records) mutable {
        commit_turn(records, turn->plan, turn->start.value().actor, std::move(changes), *held);
      },
      [=, this](const std::optional<failure>& why) {
        why ? fail(*why) : finish(turn, std::move(*held));
      });
  if (passes_early)
    pass(turn);
}

void runner::pass(const turn_ptr& turn) {
  std::vector<turn_ptr> too_late;
  turn_ptr next;
  {
    const std::scoped_lock lock{mutex_};
    const auto now = around_.now();
    while (const auto id = queues_.pass(turn->key)) {
      const auto& first = turns_.at(*id);
      if (first->plan.is_stored() || now - first->since <= 2 * first->timeout()) {
        first->since = now;
        next = first;
        break;
      }
      too_late.push_back(first);
    }
  }
  for (const auto& one : too_late)
    end(one, refusal(not_sent, 429, "key_busy",
                     "the call has waited too long for its key; try again later"));
  if (next)
    begin(next);
}

void runner::finish(const turn_ptr& turn, call_result result) {
  std::unique_lock lock{mutex_};
  turn->has_begun = false;
  const auto was_claimed = turn->is_claimed;
  lock.unlock();
  if (was_claimed)
    claims_.release(turn->key);
  if (!turn->has_passed)
    pass(turn);
  end(turn, std::move(result));
}

void runner::end(const turn_ptr& turn, call_result result) {
  if (!turn->wants_answer)
    result.body.resize(std::min(result.body.size(), answer_excerpt_bytes));
  tell(turn->then, turn->id, std::move(result));
  const std::scoped_lock lock{mutex_};
  turns_.erase(turn->id);
}

void runner::withdraw(call_id id) {
  std::unique_lock lock{mutex_};
  if (const auto found = turns_.find(id); found != turns_.end()) {
    const auto turn = found->second;
    const auto was_waiting = queues_.leave(turn->key, id);
    lock.unlock();
    return was_waiting ? end(turn, {.cause = "the call was withdrawn"})
                       : around_.workers.withdraw(id);
  }
  // Forgotten at once, since the peers actor hands a withdrawal back if the call is not elsewhere.
  const auto is_elsewhere = at_owners_.erase(id) > 0;
  lock.unlock();
  (is_elsewhere ? around_.owners : around_.workers).withdraw(id);
}

std::size_t runner::open_turns() const {
  const std::scoped_lock lock{mutex_};
  return turns_.size();
}

std::vector<live_key> runner::live_keys() const {
  const std::scoped_lock lock{mutex_};
  std::vector<live_key> keys;
  for (const auto& [name, queue] : queues_.all())
    if (const auto turn = turns_.find(queue.calls.front().id); turn != turns_.end())
      keys.push_back({name, queue.calls.size() - 1, queue.turns,
                      around_.now() - turn->second->since, turn->second->start});
  return keys;
}

} // namespace troupe::turns
