#include "net/proxy/ledger_relay.hpp"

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

void ledger_relay::submit(time_point now) {
  deadline_ = now + answer_limit;
  const auto request = std::move(request_);
  context_.config.ledger(std::move(*request),
                         [loop = context_.loop, weak = std::weak_ptr{inbox_}](answer reply) {
                           loop->post([weak, reply = std::move(reply)]() mutable {
                             if (const auto box = weak.lock()) {
                               box->reply = std::move(reply);
                               box->owner->wake();
                             }
                           });
                         });
}

void ledger_relay::end(const answer& reply) {
  if (!client_.response_ended())
    client_.respond(reply);
  request_.reset();
  inbox_.reset();
}

} // namespace troupe::net
