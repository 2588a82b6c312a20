#include "net/proxy/ledger_relay.hpp"

#include "messages/call_ids.hpp"
#include "net/http/parser.hpp"

#include <fmt/core.h>

namespace troupe::net {

namespace {

constexpr duration body_limit = 5min;
constexpr duration answer_limit = 45s;

answer too_large() {
  return ledger_refusal(
      413, "too_large",
      fmt::format("the body exceeds {} MiB; store it elsewhere, and send its address",
                  max_stored_body_bytes >> 20U));
}

} // namespace

void ledger_relay::start(std::unique_ptr<ledger_request> request, io_handler& owner,
                         time_point now) {
  if (client_.request().content_length > max_stored_body_bytes) {
    client_.close_afterwards();
    return client_.respond(too_large());
  }
  request_ = std::move(request);
  const auto& whose = request_->is == ledger_request::type::data ? request_->function
                                                                 : request_->call.target.function;
  request_->memory = memory_ =
      std::make_shared<body_budget::share>(context_.config.ledger_bodies, whose.text());
  inbox_ = std::make_shared<inbox>();
  inbox_->owner = &owner;
  deadline_ = now + body_limit;
  client_.invite_body();
}

void ledger_relay::advance(time_point now) {
  if (turn_ != 0 && (client_.response_ended() || client_.client_left()))
    context_.config.turns.withdraw(std::exchange(turn_, 0));
  if (client_.response_ended()) // The client has been refused, or is gone.
    return end({});
  if (request_) {
    if (const auto refusal = gather()) {
      client_.close_afterwards();
      return end(*refusal);
    }
    if (client_.response_ended())
      return end({});
    if (client_.body_complete())
      submit(now);
  }
  if (inbox_->result) {
    pass_on(*inbox_->result);
    return end({});
  }
  if (inbox_->reply)
    return end(*inbox_->reply);
  if (now < deadline_)
    return;
  client_.close_afterwards();
  end(request_ ? ledger_refusal(408, "timeout",
                                "the body took longer than " + format_duration(body_limit))
               : ledger_unavailable("the ledger gave no answer; try again"));
}

std::optional<answer> ledger_relay::gather() {
  auto& body = request_->call.body;
  for (client_.read_body(); !client_.body().empty() && !client_.request_failed();
       client_.read_body()) {
    body += client_.body();
    client_.body().clear();
    if (body.size() > max_stored_body_bytes)
      return too_large();
  }
  if (!memory_->grow_to(body.size()))
    return ledger_unavailable(over_budget);
  return std::nullopt;
}

template <class Reply>
std::function<void(Reply)> ledger_relay::delivery_to(std::optional<Reply> inbox::*part) const {
  return [loop = context_.loop, weak = std::weak_ptr{inbox_}, part](Reply reply) {
    loop->post([weak, part, reply = std::move(reply)]() mutable {
      if (const auto box = weak.lock()) {
        (*box).*part = std::move(reply);
        box->owner->wake();
      }
    });
  };
}

void ledger_relay::submit(time_point now) {
  const auto request = std::move(request_);
  if (request->is != ledger_request::type::turn) {
    deadline_ = now + answer_limit;
    return context_.config.ledger(std::move(*request), delivery_to(&inbox::reply));
  }
  deadline_ = never; // Each step of a turn has a limit of its own.
  auto& call = request->call;
  call.id = turn_ = next_call_id();
  call.wants_answer = true;
  call.turn.identity = request->identity();
  call.turn.reader = request->reader();
  context_.config.turns.call(std::move(call), delivery_to(&inbox::result));
}

void ledger_relay::pass_on(const call_result& result) {
  if (const auto what = parse_integer<std::uint8_t>(find_header(result.headers, failure_header));
      what && result.disposition != call_disposition::answered)
    return client_.fail(
        {std::min(static_cast<call_error>(*what), call_error::client_disconnect), result.cause});
  if (result.status == 0)
    return client_.respond(ledger_unavailable(
        result.disposition == call_disposition::not_sent
            ? "the key's router did not take the call; try again"
            : "the key's router was lost, so the turn may or may not have been committed; repeat "
              "it only with an Idempotency-Key"));
  if (!memory_->grow_to(result.body.size()))
    return client_.respond(ledger_unavailable(
        "the turn has ended, but too many large answers are on their way to pass its own on; "
        "repeat it only with an Idempotency-Key"));
  message_head head;
  head.status = result.status;
  head.reason = reason_phrase(result.status);
  head.has_body = !result.body.empty() && client_.request().method != "HEAD";
  if (result.status != 204 && result.status != 304 && client_.request().method != "HEAD")
    head.content_length = result.body.size();
  for (const auto& [name, value] : result.headers)
    head.headers.push_back({name, value});
  client_.begin_response(head);
  if (head.has_body)
    client_.continue_response(result.body);
  client_.end_response({});
}

void ledger_relay::end(const answer& reply) {
  if (!client_.response_ended())
    client_.respond(reply);
  request_.reset();
  inbox_.reset();
  turn_ = 0;
}

} // namespace troupe::net
