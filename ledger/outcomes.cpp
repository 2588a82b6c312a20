#include "ledger/outcomes.hpp"

#include "base/json.hpp"
#include "base/text.hpp"
#include "ledger/topics.hpp"
#include "resources/brokers/brokers.hpp"

#include <fmt/core.h>

namespace troupe::ledger {

namespace {

constexpr duration no_max_age = std::chrono::years{100};
constexpr duration max_event_age = 7 * 24h;
constexpr duration event_retry_pause = 500ms;

std::string content_type_in(const std::string& lines) {
  return std::string{find_header(unpack_headers(lines), "content-type")};
}

/// Fission's record of how a call has ended.
std::string report_on(const call_record& call, const object_key& function, ending how,
                      const request_record& request, const answer_record& answer) {
  json::object report{
      {"version", "1.0"},
      {"requestContext",
       {{"invocationId", public_id(call.id)},
        {"functionRef", function.text()},
        {"condition", how.condition},
        {"attempts", call.attempts},
        {"depth", call.depth}}},
      {"responseContext", json::object{{"statusCode", call.status}}},
      {"responsePayload", base64_encode(answer.body.substr(0, answer_excerpt_bytes))}};
  if (request.body.size() > answer_excerpt_bytes)
    report["requestPayloadOmitted"] = true;
  else
    report["requestPayload"] = base64_encode(request.body);
  if (answer.body.size() > answer_excerpt_bytes)
    object_at(report, {"responseContext"})["truncated"] = true;
  return json::serialize(report);
}

event news_of(transaction& ledger, const call_record& call, ending how, bool is_topic) {
  auto request = ledger.find<request_record>("WHERE serial = ?1", {call.serial}).value();
  auto answer = find_answer(ledger, call).value_or(answer_record{});
  event news{"application/json", {}, context_in(unpack_headers(request.headers)), call.depth + 1};
  if (!is_topic) {
    news.body = report_on(call, ledger.backlog_of(call).key.function, how, request, answer);
  } else if (how == endings::success) {
    news.content_type = content_type_in(answer.headers);
    news.body = std::move(answer.body);
  } else {
    news.content_type = content_type_in(request.headers);
    news.body = std::move(request.body);
  }
  return news;
}

/// Returns the number of receivers, or refuses if one of them or the ledger is full.
std::size_t send(transaction& ledger, const std::string& ns, const call_destination& to,
                 event news) {
  if (news.body.size() > small_body_bytes)
    ledger.need_room(news.body.size());
  if (to.function.empty())
    return publish(ledger, {ns, to.topic}, news);
  news.context.emplace_back("Content-Type", news.content_type);
  new_call fresh{{ns, to.function},
                 {.headers = pack_headers(news.context), .body = std::move(news.body)},
                 news.depth};
  // The news has no key, so for a function that needs one it becomes a dead letter there.
  if (const auto& turns = ledger.catalog.turns_of({ns, split_qualified(to.function).first});
      turns.is_workflow && !turns.keyed)
    address(ledger, fresh);
  need_place(ledger, fresh);
  add(ledger, std::move(fresh));
  return 1;
}

/// Returns the number of receivers. If the news cannot be sent, the call gets a reason and a cause.
std::size_t tell(transaction& ledger, call_record& call, ending how, const backlog_rules& rules) {
  const auto& to = how == endings::success ? rules.on_success : rules.on_failure;
  if (to == call_destination{})
    return 0;
  const auto blame = [&](std::string_view reason, std::string_view why) {
    if (call.reason.empty())
      call.reason = reason;
    call.cause +=
        fmt::format("{}its destination was not told: {}", call.cause.empty() ? "" : "; ", why);
    return 0;
  };
  if (call.depth >= max_call_depth)
    return blame("chain_too_deep", chain_too_deep());
  try {
    return send(ledger, ledger.backlog_of(call).key.function.ns, to,
                news_of(ledger, call, how, rules.is_topic));
  } catch (const refusal& why) {
    return blame("destination_full", why.what());
  }
}

} // namespace

backlog_rules rules_of(const delivery_catalog& catalog, const backlog_key& key) {
  const auto& policy = catalog.policy_of(key.function);
  if (key.trigger == alarms_backlog)
    return {policy.retry, no_max_age, policy.concurrency};
  if (key.trigger == runs_backlog)
    return {policy.retry, no_max_age, policy.concurrency, policy.on_success, policy.on_failure};
  if (key.trigger.empty())
    return {policy.retry, policy.max_age, policy.concurrency, policy.on_success, policy.on_failure};
  backlog_rules rules{
      .retry = policy.retry, .max_age = max_event_age, .concurrency = 1, .is_topic = true};
  const auto trigger = catalog.find_trigger({key.function.ns, key.trigger});
  if (!trigger) // The events that a deleted trigger had been given are still delivered.
    return rules;
  const auto& spec = std::get<queue_spec>(trigger->spec.source);
  if (spec.max_retries > 0 || !spec.error_topic.empty())
    rules.retry = {spec.max_retries + 1, event_retry_pause, event_retry_pause, false};
  rules.concurrency = concurrency_of(spec);
  rules.on_success.topic = spec.response_topic;
  rules.on_failure.topic = spec.error_topic;
  const auto drops = spec.settings.find("dropfailed");
  rules.drops_failed = drops != spec.settings.end() && is_enabled(drops->second);
  return rules;
}

void conclude(transaction& ledger, call_record& call, ending how, const backlog_rules& rules) {
  call.reason = how.reason;
  const auto receivers = tell(ledger, call, how, rules);
  if (call.reason.empty())
    end(ledger, call, call_state::succeeded);
  else if (rules.drops_failed || (rules.is_topic && receivers > 0))
    end(ledger, call, call_state::failed);
  else
    end(ledger, call, call_state::dead);
}

} // namespace troupe::ledger
