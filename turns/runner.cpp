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
  bool is_public = call.turn.is_public;
  bool wants_answer = call.wants_answer;
  ledger::turn plan = {};
  std::string key = {}; ///< With its namespace and function.
  std::vector<std::string> chain = {};
  sender as_sender = {};
  std::optional<ledger::turn_start> start = {}; ///< Set under the lock.
  bool is_claimed = false;
  bool has_passed = false;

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

ledger::repeat_key repeat_key_of(const function_call& call) {
  // A stored call's was used when it was accepted.
  return ledger::idempotency_key(
      call.turn.identity,
      call.attempt.number > 0 ? "" : find_header(call.headers, "Idempotency-Key"));
}

ledger::turn plan_for(function_call& call, const resolved_function& function) {
  const auto& keyed = function.source->spec.keyed;
  ledger::turn plan{.actor = {function_of(call), call.turn.key},
                    .attempt = call.attempt,
                    .reader = call.turn.reader,
                    .lifetime = keyed ? keyed->lifetime : 0s,
                    .version = function.version ? function.version->meta.key.name : ""};
  if (auto key = repeat_key_of(call); key.is != ledger::repeat_key::type::none) {
    ledger::new_call same{.target = {},
                          .request = {.method = call.method,
                                      .path = call.path,
                                      .mount = call.attempt.mount,
                                      .body = std::move(call.body)},
                          .reader = plan.reader,
                          .key = std::move(key),
                          .actor = call.turn.key};
    plan.mark = ledger::mark_of(same);
    call.body = std::move(same.request.body);
  }
  return plan;
}

/// A stored call that gets 408 or 429 is made again, and would then make its changes twice.
bool commits(const ledger::turn& plan, int status) {
  return status < 500 && !(plan.is_stored() && (status == 408 || status == 429));
}

} // namespace

void runner::call(function_call wanted, call_service::listener then) {
  const auto function = around_.find(wanted.target.function);
  const auto kind = wanted.attempt.kind;
  if (!function || (kind == call_kind::plain && !function->source->spec.takes_turns()))
    return around_.workers.call(std::move(wanted), std::move(then));
  const auto& spec = function->source->spec;
  const auto id = wanted.id;
  const auto is_public = wanted.turn.is_public;
  if (!around_.submit)
    return tell(then, id, refusal(answered, 501, "no_ledger", no_ledger));
  try {
    if (kind == call_kind::alarm && (!spec.keyed || spec.is_workflow()))
      throw error{errc::bad_request, "the function has an alarm, but is no longer keyed"};
    if (wanted.turn.key.empty())
      wanted.turn.key = value_of(key_of(spec.keyed.get(), wanted.headers, wanted.path));
    (void)repeat_key_of(wanted);
  } catch (const error& problem) {
    return tell(then, id, refusal_for(failure_of(problem), false, is_public));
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
             why ? refusal_for(*why, false, false)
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
  if (const auto chain = take_header(call.headers, chain_header); !call.turn.identity.empty())
    turn->chain = chain_in(chain);
  key_queues::entry entry{turn->id, turn->key, call.body.size(), turn->chain};

  std::unique_lock lock{mutex_};
  const auto cycle = queues_.cycle_with(entry);
  const auto is_admitted = cycle.empty() && queues_.has_room_for(entry);
  if (is_admitted)
    turns_[turn->id] = turn;
  const auto is_first = is_admitted && queues_.join(std::move(entry));
  lock.unlock();

  if (is_first)
    begin(turn);
  else if (!cycle.empty())
    end(turn, refusal(answered, 508, "call_cycle", describe_cycle(cycle)));
  else if (!is_admitted)
    end(turn, refusal(not_sent, 429, "key_busy",
                      fmt::format("{} calls, or {} MiB, wait for this key; try again later",
                                  key_queues::max_waiting, key_queues::max_waiting_bytes >> 20U)));
}

void runner::begin(const turn_ptr& turn) {
  turn->is_claimed = claims_.are_needed();
  if (turn->is_claimed)
    claims_.claim(turn->key, [this, turn] { read_state(turn); });
  else
    read_state(turn);
}

void runner::read_state(const turn_ptr& turn) {
  const auto start = std::make_shared<ledger::turn_start>();
  around_.submit(
      turn->plan.is_run() ? access::write : access::read, 0,
      [=](ledger::transaction& records) { *start = ledger::begin_turn(records, turn->plan); },
      [=, this](const std::optional<failure>& why) {
        if (why)
          finish(turn, refusal_for(*why, false, turn->is_public));
        else if (start->answer)
          finish(turn, std::move(*start->answer));
        else
          run(turn, std::move(*start));
      });
}

void runner::run(const turn_ptr& turn, ledger::turn_start start) {
  auto& call = turn->call;
  if (const auto& pinned = start.actor.code; turn->plan.is_run() && !pinned.empty()) {
    call.target.function.name = qualified(turn->plan.actor.function.name, pinned);
    auto version = around_.find(call.target.function);
    if (!version)
      return finish(turn, refusal(failed, 500, "turn_failed",
                                  "the run's version " + pinned +
                                      " is gone; see 'troupe workflow runs retry --latest'"));
    turn->function = std::move(version);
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
    auto result = refusal_for(why, true, turn->is_public);
    if (result.status == 500)
      spdlog::warn("a turn of function {} has failed: {}", turn->plan.actor.function.text(),
                   valid_utf8(why.message));
    finish(turn, std::move(result));
  };
  const auto text = take_header(answer.headers, changes_header);
  // The router has refused a stream, or an answer that is too large.
  if (answer.disposition == failed && find_header(answer.headers, net::failure_header).empty() &&
      answer.status < 500)
    return fail({errc::bad_request, answer.cause});
  const auto& plan = turn->plan;
  if (answer.disposition != answered ||
      !(commits(plan, answer.status) || (plan.is_run() && !text.empty())))
    return finish(turn, std::move(answer));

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
  const auto passes_early = turn->has_passed = !turn->is_claimed;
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
      if (now - std::exchange(first->since, now) <= 2 * first->timeout()) {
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
  if (turn->is_claimed)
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
  const auto found = turns_.find(id);
  const auto turn = found != turns_.end() ? found->second : nullptr;
  const auto was_waiting = turn && queues_.leave(turn->key, id);
  const auto is_elsewhere = !turn && at_owners_.erase(id) > 0;
  lock.unlock();
  if (was_waiting)
    end(turn, {.cause = "the call was withdrawn"});
  else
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
