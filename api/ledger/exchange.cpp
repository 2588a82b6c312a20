#include "api/ledger/exchange.hpp"

#include "api/ledger/handler.hpp"
#include "api/rights.hpp"
#include "base/text.hpp"
#include "net/http/parser.hpp"

namespace troupe::api {

namespace {

/// What `answer_for` needs to know, which outlasts the request.
struct audience {
  bool is_state_api = false;
  bool is_public = false;
};

audience audience_of(const net::ledger_request& request) {
  return {request.is == net::ledger_request::type::data &&
              request.call.path.starts_with("/v1/state"),
          !request.route.empty()};
}

net::answer answer_for(const failure& why, audience to) {
  const auto refusal = [&](int status, std::string_view code, std::string_view states_code = {}) {
    return net::ledger_refusal(status, to.is_state_api && !states_code.empty() ? states_code : code,
                               why.message);
  };
  switch (why.code) {
  case errc::bad_request:
  case errc::unsupported:
    return refusal(400, "bad_request");
  case errc::forbidden:
    return refusal(403, "forbidden");
  case errc::not_found:
    return refusal(404, "not_found");
  case errc::conflict:
    return refusal(to.is_state_api ? 412 : 409, "conflict", "version_conflict");
  case errc::too_large:
    return refusal(413, "too_large", "quota_value_bytes");
  case errc::already_exists:
    return refusal(422, "key_reused");
  case errc::at_capacity: {
    auto full = refusal(429, "backlog_full", "quota_keys");
    net::append_header(full.headers, "Retry-After", "10");
    return full;
  }
  default: // The cause names the database's address or file.
    return net::ledger_unavailable(
        to.is_public ? "the ledger is down or full; try again later, and see 'troupe check'"
                     : why.message);
  }
}

} // namespace

std::string ledger_exchange::header(std::string_view name) const {
  return std::string{find_header(request.call.headers, name)};
}

std::string ledger_exchange::take_header(std::string_view name) {
  return troupe::take_header(request.call.headers, name);
}

const url_target& ledger_exchange::target() {
  if (!target_)
    target_ = url_target::parse(request.call.path);
  if (!target_)
    throw error{errc::bad_request, "the target has a malformed escape"};
  return *target_;
}

std::string ledger_exchange::parameter(std::string_view name) {
  const auto found = target().parameters.find(name);
  return found == target().parameters.end() ? "" : found->second;
}

std::uint64_t ledger_exchange::limit(std::uint64_t usual, std::uint64_t most) {
  const auto text = parameter("limit");
  const auto value = text.empty() ? usual : parse_integer<std::uint64_t>(text).value_or(0);
  if (value == 0)
    throw error{errc::bad_request, "limit must be a whole number from 1, not '" + text + "'"};
  return std::min(value, most);
}

void ledger_exchange::need_rights(const std::string& ns, ledger::access mode) const {
  const auto& who = request.who;
  if (!who.may_enter(ns))
    throw error{errc::forbidden, who.name + " may not enter the namespace " + ns};
  if (mode == ledger::access::write && who.is_read_only)
    throw error{errc::forbidden, who.name + " is read-only"};
  if (mode == ledger::access::write && request.function.name.empty())
    log_change(who, request.call.method + ' ' + request.call.path, "asked for");
}

void ledger_exchange::submit(ledger::access mode, std::size_t bytes, work answer_from) {
  service_.submit(mode, bytes, std::move(answer_from),
                  [then = then_, to = audience_of(request)](outcome<net::answer> result) {
                    const auto* why = std::get_if<failure>(&result);
                    then(why != nullptr ? answer_for(*why, to)
                                        : std::get<net::answer>(std::move(result)));
                  });
}

void ledger_exchange::refuse(const failure& why) const {
  then_(answer_for(why, audience_of(request)));
}

net::answer json_answer(int status, const json::object& body) {
  return net::json_answer(status, json::serialize(body));
}

void need_memory(net::body_budget::share& memory, std::size_t bytes) {
  if (!memory.grow_to(bytes))
    throw ledger::refusal{errc::unavailable, net::over_budget};
}

net::ledger_handler handler_for(ledger::service* service, turns::function_finder find) {
  if (service == nullptr)
    return nullptr;
  return [service, find = std::move(find)](net::ledger_request request,
                                           std::function<void(net::answer)> then) {
    ledger_exchange exchange{*service, std::move(request), std::move(then)};
    try {
      if (exchange.request.is == net::ledger_request::type::store)
        store_call(exchange);
      else if (exchange.request.is == net::ledger_request::type::result)
        serve_result(exchange);
      else if (audience_of(exchange.request).is_state_api)
        serve_state(exchange);
      else if (exchange.request.public_path.starts_with("/v1/turn/"))
        serve_turn(exchange, find);
      else if (exchange.request.public_path.starts_with("/v1/runs/"))
        serve_run(exchange);
      else
        serve_topic(exchange);
    } catch (const error& problem) {
      exchange.refuse(failure_of(problem));
    }
  };
}

} // namespace troupe::api
