#include "net/brokers/jetstream_consumer.hpp"

#include "base/digest.hpp"
#include "resources/brokers/brokers.hpp"

#include <algorithm>

namespace troupe::net {

namespace {

constexpr std::int64_t consumer_not_found = 10'014;

[[noreturn]] void refuse(const std::string& reason) {
  throw error{errc::unavailable, reason};
}

/// Null if the consumer does not exist.
json::value ask(nats_link& link, const std::string& subject, const json::object& request = {}) {
  auto answer = json_or_null(link.request("$JS.API." + subject, json::serialize(request)));
  if (number_at(answer, {"error", "err_code"}) == consumer_not_found)
    return nullptr;
  if (const auto refusal = text_at(answer, {"error", "description"}); !refusal.empty())
    refuse("JetStream refuses " + subject + ": " + refusal);
  return answer;
}

std::string stream_holding(nats_link& link, const std::string& topic) {
  const auto answer = ask(link, "STREAM.NAMES", {{"subject", topic}});
  const auto& names = items_at(answer, {"streams"});
  if (names.empty())
    refuse("no stream holds the subject " + topic + "; create one");
  if (names.size() > 1)
    refuse("several streams hold " + topic + "; name one in metadata.stream");
  return text_at(names.front(), {});
}

std::string default_name(const subscription_plan& plan) {
  const auto& [ns, trigger] = plan.trigger;
  auto readable = "troupe_" + ns + '_' + trigger.substr(0, 63) + '_';
  std::ranges::replace(readable, '.', '_');
  return readable + sha256{}.add_parts({ns, trigger, plan.topic}).hex().substr(0, 8);
}

/// The settings with which a new consumer resumes at the position of the one that `info` describes.
json::object start_after(const json::value& info) {
  if (const auto floor = number_at(info, {"ack_floor", "stream_seq"}); floor > 0)
    return {{"deliver_policy", "by_start_sequence"}, {"opt_start_seq", floor + 1}};
  if (text_at(info, {"config", "deliver_policy"}) == "new")
    return {{"deliver_policy", "by_start_time"}, {"opt_start_time", text_at(info, {"created"})}};
  json::object start;
  for (const auto* key : {"deliver_policy", "opt_start_seq", "opt_start_time"})
    if (const auto& value = value_at(info, {"config", key}); !value.is_null())
      start[key] = value;
  return start;
}

bool follows_topic(const json::object& config, const json::object& stream_config,
                   const subscription_plan& plan) {
  if (const auto filter = text_at(config, {"filter_subject"}); !filter.empty())
    return filter == plan.topic;
  if (const auto& filters = items_at(config, {"filter_subjects"}); !filters.empty())
    return filters.size() == 1 && text_at(filters.front(), {}) == plan.topic;
  return std::ranges::all_of(items_at(stream_config, {"subjects"}), [&](const json::value& one) {
    return find_broker(plan.broker)->covers(plan.topic, text_at(one, {}));
  });
}

/// The setting that an existing consumer lacks, for an error message. Empty if it is usable.
std::string lack_of(const json::object& config, const json::object& stream_config,
                    const subscription_plan& plan) {
  if (text_at(config, {"ack_policy"}) != "explicit")
    return "explicit acknowledgement";
  // A message that is given back, or that a crash cuts off, uses up a delivery.
  if (number_at(config, {"max_deliver"}) > 0 || !items_at(config, {"backoff"}).empty())
    return "no max_deliver or backoff, since maxRetries counts the attempts";
  if (value_at(config, {"headers_only"}) == true)
    return "bodies, not only headers";
  return follows_topic(config, stream_config, plan) ? "" : "the filter subject " + plan.topic;
}

} // namespace

jetstream_consumer establish_consumer(nats_link& link, const subscription_plan& plan) {
  for (const auto& topic : plan.reply_topics)
    (void)stream_holding(link, topic);
  const auto stream =
      plan.settings.contains("stream") ? setting(plan, "stream") : stream_holding(link, plan.topic);
  auto name = plan.settings.contains("consumer") ? setting(plan, "consumer") : default_name(plan);
  const auto find = [&] { return ask(link, "CONSUMER.INFO." + stream + '.' + name); };
  const auto stream_config = [&] {
    return members_at(ask(link, "STREAM.INFO." + stream), {"config"});
  };

  auto info = find();
  json::object wanted{{"deliver_policy", "all"}};
  if (!text_at(info, {"config", "deliver_subject"}).empty()) {
    if (text_at(stream_config(), {"retention"}) == "workqueue")
      refuse("a work queue has room for one consumer; delete the push consumer " + name);
    wanted = start_after(info);
    name += "-pull";
    info = find();
  }
  const auto is_new = info.is_null();
  if (is_new) {
    wanted["durable_name"] = name;
    wanted["filter_subject"] = plan.topic;
    wanted["ack_policy"] = "explicit";
    wanted["ack_wait"] = default_ack_wait.count();
    wanted["max_ack_pending"] = -1;
  } else {
    wanted = members_at(info, {"config"});
    const auto is_filtered = wanted.contains("filter_subject");
    if (const auto lack = lack_of(wanted, is_filtered ? json::object{} : stream_config(), plan);
        !lack.empty())
      refuse("the consumer " + name + " must have " + lack + "; change it, or name another");
  }
  if (const auto ack_wait = parse_duration(setting(plan, "ackwait")))
    wanted["ack_wait"] = ack_wait->count();
  if (wanted != members_at(info, {"config"}))
    info = ask(link, "CONSUMER.DURABLE.CREATE." + stream + '.' + name,
               {{"stream_name", stream}, {"config", std::move(wanted)}});
  // Only whole seconds are kept, since a restart of the server may change the fraction.
  const auto created = text_at(info, {"created"});
  return {stream + '.' + name, created.substr(0, created.find('.')), members_at(info, {"config"}),
          is_new};
}

} // namespace troupe::net
