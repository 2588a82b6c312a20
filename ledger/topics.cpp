#include "ledger/topics.hpp"

#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"

namespace troupe::ledger {

namespace {

constexpr std::uint64_t excerpts_per_topic = 100;
/// With this many, a further topic keeps none.
constexpr std::uint64_t excerpts_per_namespace = 10'000;
constexpr duration excerpt_lifetime = 24h;

new_call call_for(const event_trigger& trigger, const event& published) {
  const auto& spec = std::get<queue_spec>(trigger.spec.source);
  auto headers = published.context;
  headers.emplace_back(fissions_queue_headers.topic, spec.topic);
  headers.emplace_back(fissions_queue_headers.response_topic, spec.response_topic);
  headers.emplace_back(fissions_queue_headers.error_topic, spec.error_topic);
  if (const auto& type =
          published.content_type.empty() ? spec.content_type : published.content_type;
      !type.empty())
    headers.emplace_back("Content-Type", type);
  return {.target = {trigger.meta.key.ns, trigger.spec.function},
          .request = {.headers = pack_headers(headers), .body = published.body},
          .depth = published.depth,
          .trigger = trigger.meta.key.name,
          .keeps_order = concurrency_of(spec) == 1};
}

void keep_excerpt(transaction& ledger, const object_key& topic, const event& published) {
  const auto last = ledger
                        .find_number("SELECT sequence FROM troupe_events WHERE namespace = ?1 AND "
                                     "topic = ?2 ORDER BY sequence DESC LIMIT 1",
                                     {topic.ns, topic.name})
                        .value_or(0);
  if (last == 0 && ledger.find_number("SELECT count(*) FROM (SELECT 1 FROM troupe_events WHERE "
                                      "namespace = ?1 LIMIT ?2) AS some_events",
                                      {topic.ns, excerpts_per_namespace}) == excerpts_per_namespace)
    return;
  ledger.insert(event_record{topic, last + 1, ledger.now, published.content_type,
                             published.body.substr(0, answer_excerpt_bytes)});
  if (last >= excerpts_per_topic)
    ledger.run("DELETE FROM troupe_events WHERE namespace = ?1 AND topic = ?2 AND sequence = ?3",
               {topic.ns, topic.name, last + 1 - excerpts_per_topic});
}

} // namespace

header_list context_in(const header_list& headers) {
  header_list context;
  std::ranges::copy_if(headers, std::back_inserter(context), [](const auto& one) {
    return is_any_of(one.first, {"x-fission-request-id", "traceparent", "tracestate"});
  });
  return context;
}

void vet(transaction& ledger, const object_key& topic, const event& published) {
  for (const auto& trigger : ledger.catalog.receivers_of(topic))
    need_place(ledger, call_for(*trigger, published));
}

std::size_t publish(transaction& ledger, const object_key& topic, const event& published) {
  vet(ledger, topic, published);
  return add(ledger, topic, published);
}

std::size_t add(transaction& ledger, const object_key& topic, const event& published) {
  const auto receivers = ledger.catalog.receivers_of(topic);
  for (const auto& trigger : receivers)
    add(ledger, call_for(*trigger, published));
  keep_excerpt(ledger, topic, published);
  return receivers.size();
}

std::vector<event_record> peek(transaction& ledger, const object_key& topic, std::uint64_t count) {
  auto events = ledger.select<event_record>(
      "WHERE namespace = ?1 AND topic = ?2 ORDER BY sequence DESC LIMIT ?3",
      {topic.ns, topic.name, count});
  std::ranges::reverse(events);
  return events;
}

std::size_t concurrency_of(const queue_spec& trigger) {
  const auto chosen = trigger.settings.find("concurrent");
  return chosen == trigger.settings.end() ? 1
                                          : parse_integer<std::size_t>(chosen->second).value_or(1);
}

std::size_t sweep_events(transaction& ledger, std::size_t limit) {
  std::vector<event_record> expired;
  ledger.run(
      "SELECT namespace, topic, sequence FROM troupe_events WHERE published <= ?1 LIMIT ?2",
      {after(ledger.now, -excerpt_lifetime), limit}, [&](const row& one) {
        expired.push_back({{std::string{one.bytes(0)}, std::string{one.bytes(1)}}, one.number(2)});
      });
  for (const auto& one : expired)
    ledger.run("DELETE FROM troupe_events WHERE namespace = ?1 AND topic = ?2 AND sequence = ?3",
               {one.topic.ns, one.topic.name, one.sequence});
  return expired.size();
}

} // namespace troupe::ledger
