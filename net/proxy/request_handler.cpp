#include "net/proxy/request_handler.hpp"

#include "base/overloaded.hpp"
#include "net/proxy/access_log.hpp"
#include "net/proxy/routing.hpp"

namespace troupe::net {

namespace {

/// How often a request looks whether the keys for its token have come.
constexpr duration key_look_interval = 10ms;

} // namespace

void request_handler::begin(const caller& from, io_handler& owner) {
  from_ = &from;
  owner_ = &owner;
  is_routed_ = false;
  awaited_keys_.reset();
}

void request_handler::advance(time_point now) {
  if (context_.is_leaving && !client_.response_begun())
    client_.close_afterwards();
  client_.read(now);
  route_at_ = never;
  if (client_.has_request() && !client_.response_begun() && !is_routed_)
    route(now);
  advance_backend(now);
  const auto was_ended = client_.response_ended();
  client_.pump(now);
  // No event would tell the backend that we have just given up on the client.
  if (is_running() && !was_ended && client_.response_ended())
    advance_backend(now);
}

void request_handler::advance_backend(time_point now) {
  if (ledger_.is_running())
    ledger_.advance(now);
  else
    backend_.advance(now);
}

void request_handler::route(time_point now) {
  // Checking the token again at each look would let a forged one cost many signatures.
  if (awaited_keys_ && context_.config.signing_keys->renew(*awaited_keys_, client_.began(), now) ==
                           key_servers::fetch::under_way) {
    route_at_ = now + key_look_interval;
    return;
  }
  is_routed_ = true;
  auto where = route_request(context_, *from_, client_, backend_.head(), now);
  std::visit(overloaded{[&](answer& own) { client_.respond(own); },
                        [&](to_function& target) {
                          if (context_.config.requests_log)
                            if (const auto function = target.board->function())
                              function_ = function->meta().key.text();
                          backend_.start(std::move(target.board), target.route, *owner_, now);
                        },
                        [&](api_caller& who) { start_api(std::move(who)); },
                        [&](std::unique_ptr<ledger_request>& request) {
                          if (context_.config.requests_log &&
                              request->is == ledger_request::type::turn)
                            function_ = request->call.target.text();
                          ledger_.start(std::move(request), *owner_, now);
                        },
                        [&](awaits_body&) {
                          client_.invite_body();
                          is_routed_ = false;
                        },
                        [&](awaits_keys& wait) {
                          awaited_keys_ = std::move(wait.policy);
                          route_at_ = now + key_look_interval;
                          is_routed_ = false;
                        }},
             where);
}

void request_handler::start_api(api_caller who) {
  const auto is_tool_call = who.is == api_caller::type::mcp_client;
  if (auto socket = context_.config.open_api(std::move(who)))
    return backend_.start_api(std::move(socket), *owner_, is_tool_call);
  auto refusal = status_answer(429, "TooManyRequests", "the API has too many open requests");
  append_header(refusal.headers, "Retry-After", "1");
  client_.respond(refusal);
}

void request_handler::end(time_point now) {
  ledger_.release();
  const auto& config = context_.config;
  if (!config.requests_log)
    return;
  const auto function = std::exchange(function_, {});
  if (client_.has_request() && (!from_->is_admin() || !function.empty()))
    config.requests_log->add(
        client_, original_client(client_.request(), from_->address, config.clients.trusted_proxies),
        function, now);
}

} // namespace troupe::net
