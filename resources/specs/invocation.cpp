#include "base/text.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/specs/readers.hpp"

namespace troupe::specs {

namespace {

constexpr std::int64_t max_concurrency = 10'000;
constexpr std::int64_t max_count = std::numeric_limits<std::int64_t>::max();

/// Zero means unset, as in Fission.
template <class T>
void read_count(const field& json, std::int64_t most, T& setting) {
  if (const auto value = json.number(0, most).value_or(0); value > 0)
    setting = static_cast<T>(value);
}

void read_duration(const field& json, duration& setting) {
  if (!json.has_content())
    return;
  const auto value = parse_long_duration(json.text());
  if (!value || *value > max_stored_wait)
    json.invalid("must be a duration of at most 366d, such as 30s or 6h");
  else if (*value > 0s)
    setting = *value;
}

/// The time between two starts, from text such as `10/s` or `100/5m`.
duration read_interval(const field& json) {
  if (!json.has_content())
    return {};
  const auto text = json.text();
  const auto parts = split(text, '/');
  const auto count = parse_integer<std::uint32_t>(parts.front()).value_or(0);
  const std::string period{parts.back()};
  const auto length = parse_long_duration(period.size() == 1 ? '1' + period : period).value_or(0s);
  if (parts.size() == 2 && count > 0 && length / count >= 1us && length <= max_stored_wait)
    return length / count;
  json.invalid("must be a number of calls and a time, such as 10/s or 100/5m");
  return {};
}

call_destination read_destination(const field& json) {
  if (!json.present())
    return {};
  const auto function = json["function"];
  const auto topic = json["topic"];
  if (function.present() == topic.present()) {
    json.invalid("must have either a function or a topic");
    return {};
  }
  if (function.present()) {
    (void)function["type"].one_of({"name"});
    const auto name = function["name"].required().label();
    return {.function = qualified(name, read_qualifier(function, name))};
  }
  if (const auto type = topic["messageQueueType"];
      type.has_content() && type.text() != brokers::built_in.name)
    type.unsupported("a destination's topic must be a built-in one, of the type statestore");
  const auto name = topic["topic"].required().text();
  if (const auto error_text = brokers::built_in.error_in_topic(name, false); !error_text.empty())
    topic["topic"].invalid(std::string{error_text});
  return {.topic = name};
}

} // namespace

std::shared_ptr<const invocation_policy> read_invocation(const field& json) {
  if (!json.present())
    return nullptr;
  invocation_policy policy;
  const auto retry = json["retry"];
  read_count(retry["maxAttempts"], std::numeric_limits<std::int32_t>::max(),
             policy.retry.max_attempts);
  read_duration(retry["backoffBase"], policy.retry.base);
  policy.retry.cap = std::max(policy.retry.cap, policy.retry.base);
  read_duration(retry["backoffCap"], policy.retry.cap);
  if (policy.retry.cap < policy.retry.base && retry["backoffBase"].has_content())
    retry["backoffCap"].invalid("must be at least backoffBase");
  policy.retry.has_jitter = !retry["jitter"].present() || retry["jitter"].flag();
  read_duration(json["maxAge"], policy.max_age);
  policy.on_success = read_destination(json["onSuccess"]);
  policy.on_failure = read_destination(json["onFailure"]);
  read_count(json["concurrency"], max_concurrency, policy.concurrency);
  policy.interval = read_interval(json["rate"]);
  read_count(json["maxBacklogCalls"], max_count, policy.max_calls);
  read_count(json["maxBacklogBytes"], max_count, policy.max_bytes);
  return std::make_shared<const invocation_policy>(std::move(policy));
}

std::shared_ptr<const state_spec> read_state(const field& json, const object_meta& owner,
                                             executor runs_on) {
  if (!json.present())
    return nullptr;
  if (runs_on == executor::container)
    json.unsupported("a container gets no token for the state API");
  state_spec state{json["keyspace"].has_content() ? json["keyspace"].text() : owner.key.name};
  if (state.keyspace.size() > 63 || !is_dns_subdomain(state.keyspace))
    json["keyspace"].invalid("must be at most 63 lower-case letters, digits, '-' and '.', and "
                             "start and end with a letter or digit");
  read_duration(json["defaultTTL"], state.default_ttl);
  read_count(json["maxValueBytes"], max_stored_body_bytes, state.max_value_bytes);
  read_count(json["maxKeys"], max_count, state.max_keys);
  json["backend"].ignored_if_set("has no effect: state is kept in the ledger");
  json["sticky"].ignored_if_set("has no effect: any worker may get a call; see spec.keyed");
  return std::make_shared<const state_spec>(std::move(state));
}

std::shared_ptr<const keyed_spec> read_keyed(const field& json, const function_spec& function) {
  if (!json.present())
    return nullptr;
  if (function.runs_on == executor::container || function.is_static())
    json.invalid("cannot be set for a container or a static site");
  using enum keyed_spec::source;
  const auto text = json["from"].text();
  keyed_spec keyed;
  for (const auto source : {param, header, query})
    if (const keyed_spec guess{source, text.substr(text.find(':') + 1)}; guess.text() == text)
      keyed = guess;
  if (keyed.name.empty() || !std::ranges::all_of(keyed.name, [](char c) {
        return is_alphanumeric(c) || c == '-' || c == '_' || c == '.';
      }))
    json["from"].invalid("must be param:NAME, header:NAME or query:NAME, such as param:id for the "
                         "route /cart/{id}");
  read_duration(json["ttl"], keyed.lifetime);
  if (function.is_workflow() && keyed.lifetime > 0s)
    json["ttl"].invalid("cannot be set for a workflow, whose history expires after its run");
  return std::make_shared<const keyed_spec>(std::move(keyed));
}

} // namespace troupe::specs
