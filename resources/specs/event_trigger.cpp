#include "base/failure.hpp"
#include "base/url.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/schedule.hpp"
#include "resources/specs/readers.hpp"

#include <algorithm>

namespace troupe::specs {

namespace {

constexpr std::size_t max_text_bytes = 4096;

constexpr std::array watched_kinds{
    watched_kind{"Pod", "pods", "v1"},
    watched_kind{"Service", "services", "v1"},
    watched_kind{"ReplicationController", "replicationcontrollers", "v1"},
    watched_kind{"Job", "jobs", "batch/v1"},
};

/// Text that goes into a request's head.
std::string read_line(const field& json) {
  auto text = json.text();
  if (text.size() > max_text_bytes || std::ranges::any_of(text, is_control))
    json.invalid("must be one line of at most " + std::to_string(max_text_bytes) + " bytes");
  return text;
}

timer_spec read_timer(const field& spec) {
  timer_spec result{spec["cron"].required().text(), {}, "POST", read_line(spec["subpath"])};
  try {
    result.ticks = std::make_shared<const schedule>(result.cron, local_zone());
  } catch (const error& refusal) {
    spec["cron"].invalid(refusal.what());
  }
  if (spec["method"].has_content() && read_method(spec["method"]) != 0) {
    result.method = spec["method"].text();
    std::ranges::transform(result.method, result.method.begin(), to_upper);
  }
  if (!result.path.starts_with('/'))
    result.path.insert(0, 1, '/');
  if (const auto decoded = percent_decode(result.path.substr(0, result.path.find('?')));
      result.path.find(' ') != std::string::npos || !decoded ||
      decoded->find('\0') != std::string::npos)
    spec["subpath"].invalid("must be a URL's path: write a space as %20, and '%' as %25");
  return result;
}

watch_spec read_watch(const field& spec, const object_meta& owner, capabilities can) {
  watch_spec result;
  const auto type = spec["type"].required().text();
  for (const auto& one : watched_kinds)
    if (equal_ignoring_case(one.name, type))
      result.watched = one;
  if (result.watched.name.empty())
    spec["type"].invalid("must be one of pod, service, replicationcontroller, job");
  if (const auto ns = spec["namespace"].text(); !ns.empty() && ns != owner.key.ns)
    spec["namespace"].invalid("must be the trigger's own namespace, " + owner.key.ns);
  for (const auto& [key, value] : read_labels(spec["labelselector"]))
    result.selector.append(result.selector.empty() ? "" : ",")
        .append(key)
        .append("=")
        .append(value);
  if (!can.hold_foreign_objects)
    spec.unsupported("a watch needs a cluster: one machine has no Kubernetes objects");
  return result;
}

void check_topics(const field& spec, const broker_kind& broker) {
  const auto topic = spec["topic"].text();
  for (const std::string_view key : {"topic", "respTopic", "errorTopic"}) {
    const auto text = spec[key].text();
    if (text.empty())
      continue;
    if (const auto error_text = broker.error_in_topic(text, key == "topic"); !error_text.empty())
      spec[key].invalid(std::string{error_text});
    else if (key != "topic" && broker.covers(topic, text))
      spec[key].invalid("must differ from the topic, or the function would be fed its own output");
  }
}

string_map read_settings(const field& spec, const broker_kind& broker) {
  string_map settings;
  for (const auto& [key, json] : spec["metadata"].members()) {
    const auto name = canonical_setting(key);
    auto value = setting_value(json.text());
    if (!broker.has_setting(name)) {
      // KEDA's triggers repeat the topic in their metadata, which deserves no finding.
      if (name != "topic" || value != spec["topic"].text())
        json.ignored_if_set("has no effect; docs/queues.md lists the settings");
    } else if (auto error_text = broker.error_in_setting(name, value); !error_text.empty()) {
      json.invalid(std::move(error_text));
    } else if (!value.empty()) {
      settings[name] = std::move(value);
    }
  }
  return settings;
}

/// Fission's CLI writes its defaults into every trigger, so default values are not reported.
void report_keda_fields(const field& spec) {
  constexpr auto reason = "has no effect: the node itself consumes, with no KEDA or pod";
  for (const auto& [key, usual] :
       {std::pair{"pollingInterval", 30}, {"cooldownPeriod", 300}, {"minReplicaCount", 0}})
    if (spec[key].number() != usual)
      spec[key].ignored_if_set(reason);
  spec["podspec"].ignored_if_set(reason);
}

queue_spec read_queue(const field& spec) {
  queue_spec result{
      .broker = spec["messageQueueType"].has_content() ? spec["messageQueueType"].text() : "kafka",
      .is_keda = spec["mqtkind"].one_of({"fission", "keda"}) == "keda",
      .topic = spec["topic"].required().text(),
      .response_topic = spec["respTopic"].text(),
      .error_topic = spec["errorTopic"].text(),
      .max_retries = static_cast<std::uint32_t>(spec["maxRetries"].number().value_or(0)),
      .content_type = read_line(spec["contentType"]),
      .max_replicas = static_cast<std::size_t>(spec["maxReplicaCount"].number().value_or(0)),
      .settings = {},
      .secret = spec["secret"].text()};
  if (!result.secret.empty() && !is_dns_subdomain(result.secret))
    spec["secret"].invalid(subdomain_rule);
  if (const auto* broker = find_broker(result.broker)) {
    check_topics(spec, *broker);
    result.settings = read_settings(spec, *broker);
    report_keda_fields(spec);
    if (broker == &brokers::built_in)
      spec["secret"].ignored_if_set("has no effect: a built-in topic needs no login");
  } else {
    spec["messageQueueType"].unsupported("the broker '" + result.broker +
                                         "' is not supported; use " + supported_brokers());
  }
  return result;
}

std::string read_callee(const field& reference) {
  const auto functions = read_functions(reference.required());
  if (reference["type"].text() != "function-weights")
    return functions.front().name;
  reference.unsupported("only an HTTPTrigger can have weights; name one function");
  return {};
}

} // namespace

event_trigger_spec read_time_trigger(const spec_input& from) {
  auto timer = read_timer(from.object["spec"]);
  return {read_callee(from.object["spec"]["functionref"]), std::move(timer)};
}

event_trigger_spec read_watch_trigger(const spec_input& from) {
  auto watch = read_watch(from.object["spec"], from.meta, from.can);
  return {read_callee(from.object["spec"]["functionref"]), std::move(watch)};
}

event_trigger_spec read_queue_trigger(const spec_input& from) {
  auto queue = read_queue(from.object["spec"]);
  return {read_callee(from.object["spec"]["functionref"]), std::move(queue)};
}

} // namespace troupe::specs
