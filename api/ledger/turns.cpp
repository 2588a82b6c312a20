// What a function asks of the ledger during a turn, and of other functions' runs.

#include "api/ledger/exchange.hpp"

namespace troupe::api {

namespace {

constexpr std::uint64_t max_page = 1000;

const object_key& caller_of(const ledger_exchange& exchange) {
  if (exchange.request.function.name.empty())
    throw error{errc::forbidden, "this path is for functions; see /admin/keys and /admin/runs"};
  return exchange.request.function;
}

std::string action_of(const ledger_exchange& exchange) {
  return exchange.request.call.method + ' ' + exchange.request.public_path;
}

std::string key_in(ledger_exchange& exchange, std::string_view parameter) {
  auto key = exchange.parameter(parameter);
  if (const auto why = error_in_key(key); !why.empty())
    throw error{errc::bad_request, "in the parameter " + std::string{parameter} + ", " + why};
  return key;
}

std::string name_in(ledger_exchange& exchange, std::string_view parameter) {
  auto name = exchange.parameter(parameter);
  if (valid_utf8(name) != name)
    throw error{errc::bad_request, "the parameter " + std::string{parameter} + " is no UTF-8"};
  return name;
}

void read_fields(ledger_exchange& exchange, const actor_id& actor, std::uint64_t version) {
  exchange.submit(ledger::access::read, 0,
                  [actor, version, memory = exchange.request.memory,
                   query = ledger::field_query{
                       name_in(exchange, "prefix"), name_in(exchange, "after"),
                       exchange.limit(max_page, max_page), exchange.parameter("values") != "false",
                       name_in(exchange, "name")}](ledger::transaction& records) {
                    const auto page =
                        read_fields(records, actor_at(records, actor, version), query);
                    auto reply = json_answer(200, {{"fields", object_of_texts(page.fields)},
                                                   {"more", page.has_more},
                                                   {"last", page.last()}});
                    need_memory(*memory, reply.body.size());
                    return reply;
                  });
}

void commit_checkpoint(ledger_exchange& exchange, const actor_id& run, std::uint64_t version,
                       const turns::function_finder& find) {
  const auto& call = exchange.request.call;
  auto changes = turns::read_changes(
      call.body, {run.function, ledger::context_in(call.headers), call.attempt.depth}, find);
  if (changes.run || changes.alarm || changes.lifetime)
    throw error{errc::bad_request, "a checkpoint has no 'run', 'alarm' or 'expireIn'"};
  exchange.submit(
      ledger::access::write, call.body.size(),
      [run, version, changes = std::move(changes)](ledger::transaction& records) mutable {
        commit_checkpoint(records, run, version, std::move(changes));
        return net::answer{204};
      });
}

} // namespace

void serve_turn(ledger_exchange& exchange, const turns::function_finder& find) {
  const auto is_read = action_of(exchange) == "GET /v1/turn/fields";
  if (!is_read && action_of(exchange) != "POST /v1/turn/checkpoint")
    throw error{errc::not_found, "below /v1/turn/ there are only GET fields and POST checkpoint"};
  const actor_id actor{caller_of(exchange), key_in(exchange, "key")};
  const auto version = parse_integer<std::uint64_t>(exchange.parameter("version"));
  if (!version)
    throw error{errc::bad_request, "the parameter version must be that of the turn"};
  is_read ? read_fields(exchange, actor, *version)
          : commit_checkpoint(exchange, actor, *version, find);
}

void serve_run(ledger_exchange& exchange) {
  const auto cancels = action_of(exchange) == "POST /v1/runs/cancel";
  if (!cancels && action_of(exchange) != "POST /v1/runs/signal")
    throw error{errc::not_found, "below /v1/runs/ there are only POST signal and POST cancel"};
  const actor_id run{
      {caller_of(exchange).ns, split_qualified(exchange.parameter("function")).first},
      key_in(exchange, "id")};
  if (cancels)
    return exchange.submit(ledger::access::write, 0, [run](ledger::transaction& records) {
      cancel_run(records, run, false);
      return net::answer{204};
    });
  auto& body = exchange.request.call.body;
  const auto bytes = body.size();
  ledger::run_signal signal{run, exchange.parameter("signal"),
                            body.empty() ? "null" : std::move(body)};
  check(signal);
  exchange.submit(ledger::access::write, bytes,
                  [signal = std::move(signal)](ledger::transaction& records) {
                    send_signal(records, signal);
                    return net::answer{204};
                  });
}

} // namespace troupe::api
