#include "api/ledger/exchange.hpp"
#include "base/text.hpp"
#include "ledger/calls.hpp"
#include "ledger/views.hpp"
#include "net/http/parser.hpp"

#include <fmt/core.h>

namespace troupe::api {

namespace {

using ledger::call_state;

duration take_delay(ledger_exchange& exchange) {
  const auto text = exchange.take_header("X-Troupe-Delay");
  const auto delay = text.empty() ? 0s : parse_long_duration(text);
  if (!delay || *delay > max_stored_wait)
    throw error{errc::bad_request,
                "X-Troupe-Delay must be a duration of at most 366d, such as 90s, 2h or 30d"};
  return *delay;
}

ledger::repeat_key take_key(ledger_exchange& exchange) {
  const auto& request = exchange.request;
  const auto passing = exchange.take_header("X-Fission-Dedup-Key");
  if (const auto lasting = exchange.header("Idempotency-Key"); !lasting.empty() || passing.empty())
    return ledger::idempotency_key(request.identity(), lasting);
  // A repeat that is not compared with the first must at least be able to read its result.
  return {ledger::repeat_key::type::while_open,
          ledger::idempotency_key(request.reader(), passing).text};
}

net::answer state_answer(int status, const ledger::call_record& call) {
  auto reply = json_answer(status, {{"invocationId", ledger::public_id(call.id)},
                                    {"state", name_of(call.state)},
                                    {"attempts", call.attempts}});
  net::append_header(reply.headers, "Cache-Control", "no-store");
  return reply;
}

net::answer last_answer(ledger::transaction& records, const ledger::call_record& call,
                        bool has_own_cors) {
  auto stored = find_answer(records, call);
  // The cause may quote the function's code or data, so only administrators see it.
  if (!stored)
    return net::ledger_refusal(502, "no_answer",
                               "the call has ended without an answer: " + call.reason);
  net::answer reply{static_cast<int>(call.status), std::move(stored->body)};
  for (const auto& [name, value] : ledger::unpack_headers(stored->headers))
    if (!is_any_of(name,
                   {"date", "x-fission-request-id", "x-troupe-call-state", "x-troupe-error"}) &&
        !(has_own_cors && equal_ignoring_case(name.substr(0, 15), "access-control-")))
      net::append_header(reply.headers, name, value);
  return reply;
}

net::answer result_of(ledger::transaction& records, const ledger::call_record& call,
                      bool has_own_cors) {
  if (call.is_open())
    return state_answer(202, call);
  auto reply = call.state == call_state::cancelled
                   ? net::ledger_refusal(410, "cancelled", "the call was cancelled")
                   : last_answer(records, call, has_own_cors);
  net::append_header(reply.headers, "X-Troupe-Call-State", name_of(call.state));
  return reply;
}

net::answer cancel(ledger::transaction& records, ledger::call_record call) {
  if (!ledger::cancel(records, call) && call.state != call_state::cancelled)
    throw ledger::refusal{errc::conflict, "the call has ended already"};
  return state_answer(call.is_open() ? 202 : 200, call);
}

} // namespace

void store_call(ledger_exchange& exchange) {
  auto& request = exchange.request;
  const auto delay = take_delay(exchange);
  auto key = take_key(exchange);
  const auto depth = delay >= new_chain_delay ? 0 : request.call.attempt.depth;
  if (auto refusal = net::refusal_of_depth(depth))
    return exchange.respond(std::move(*refusal));
  auto location =
      fmt::format("{}{}{}-", request.public_path, net::result_query, request.call.method);
  auto target = request.call.target.function;
  ledger::new_call fresh{std::move(target),
                         ledger::request_of(std::move(request.call)),
                         depth,
                         delay,
                         request.reader(),
                         std::move(key)};
  const auto bytes = fresh.request.size();
  exchange.submit(ledger::access::write, bytes,
                  [fresh = std::move(fresh), location](ledger::transaction& records) mutable {
                    const auto accepted = ledger::accept(records, std::move(fresh));
                    const auto& id = accepted.id;
                    auto reply = net::json_answer(202, turns::describe_accepted(accepted));
                    net::append_header(reply.headers, net::invocation_id_header,
                                       ledger::public_id(id));
                    net::append_header(reply.headers, "Location", location + id);
                    return reply;
                  });
}

void serve_result(ledger_exchange& exchange) {
  const auto& request = exchange.request;
  const auto named = exchange.parameter("troupe-call");
  const auto cancels = request.call.method == "DELETE";
  exchange.submit(cancels ? ledger::access::write : ledger::access::read, 0,
                  [id = named.substr(named.find('-') + 1), ns = request.call.target.function.ns,
                   reader = request.reader(), has_own_cors = request.has_own_cors,
                   memory = request.memory, cancels](ledger::transaction& records) {
                    const auto found = ledger::find_call(records, ns, id);
                    if (!found || found->call.reader != reader)
                      throw ledger::refusal{errc::not_found,
                                            "there is no such call, or its result has expired"};
                    need_memory(*memory, cancels ? 0 : found->call.answer_bytes);
                    return cancels ? cancel(records, found->call)
                                   : result_of(records, found->call, has_own_cors);
                  });
}

} // namespace troupe::api
