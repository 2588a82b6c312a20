#include "ledger/topics.hpp"

#include "api/ledger/exchange.hpp"
#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/names.hpp"

namespace troupe::api {

namespace {

object_key topic_in(ledger_exchange& exchange) {
  object_key topic{exchange.parameter("namespace"), exchange.parameter("topic")};
  if (topic.ns.empty())
    topic.ns = exchange.request.function.ns;
  if (!is_dns_label(topic.ns))
    throw error{errc::bad_request, std::string{"the parameter namespace "} + label_rule};
  if (const auto error_text = brokers::built_in.error_in_topic(topic.name, false);
      !error_text.empty())
    throw error{errc::bad_request, std::string{error_text}};
  if (const auto type = exchange.parameter("mqtype");
      !type.empty() && type != brokers::built_in.name)
    throw error{errc::unsupported, "only the mqtype statestore is supported; publish to '" + type +
                                       "' with its own client"};
  return topic;
}

void publish(ledger_exchange& exchange, const object_key& topic) {
  auto& call = exchange.request.call;
  exchange.need_rights(topic.ns, ledger::access::write);
  if (auto refusal = net::refusal_of_depth(call.attempt.depth))
    return exchange.respond(std::move(*refusal));
  const auto bytes = call.body.size();
  ledger::event published{exchange.header("Content-Type"), std::move(call.body),
                          ledger::context_in(call.headers), call.attempt.depth};
  exchange.submit(
      ledger::access::write, bytes,
      [topic, published = std::move(published)](ledger::transaction& records) {
        records.need_room(published.body.size() * (records.catalog.receivers_of(topic).size() + 1));
        return json_answer(
            200, {{"published", true}, {"receivers", ledger::publish(records, topic, published)}});
      });
}

void peek(ledger_exchange& exchange, const object_key& topic) {
  exchange.need_rights(topic.ns, ledger::access::read);
  exchange.submit(ledger::access::read, 0,
                  [topic, count = exchange.limit(10, 100)](ledger::transaction& records) {
                    json::array events;
                    std::uint64_t head = 0;
                    for (const auto& one : ledger::peek(records, topic, count)) {
                      head = one.sequence;
                      events.push_back(json::object{{"seq", one.sequence},
                                                    {"type", valid_utf8(one.content_type)},
                                                    {"payload", base64_encode(one.payload)},
                                                    {"at", precise_timestamp(one.published)}});
                    }
                    return json_answer(200, {{"head", head}, {"events", std::move(events)}});
                  });
}

} // namespace

void serve_topic(ledger_exchange& exchange) {
  const auto action = exchange.request.call.method + ' ' + exchange.request.public_path;
  if (action == "POST /v1/eventing/topic/publish")
    return publish(exchange, topic_in(exchange));
  if (action == "GET /v1/eventing/topic/peek")
    return peek(exchange, topic_in(exchange));
  throw error{errc::not_found,
              "below /v1/eventing/topic/ there are only POST publish and GET peek"};
}

} // namespace troupe::api
