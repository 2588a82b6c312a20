#include "cli/commands/invocation.hpp"

#include "cli/commands/shared.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/versions.hpp"

namespace troupe::cli {

namespace {

void store_destination(const arguments& args, const client& node, const std::string& flag_name,
                       const char* key, json::object& spec) {
  const auto topic_flag = flag_name + "-topic";
  if (!args.has(flag_name) && !args.has(topic_flag))
    return;
  const auto [function, alias] = split_qualified(args.text(flag_name));
  const auto topic = args.text(topic_flag);
  if (!function.empty() && !topic.empty())
    refuse("give either --" + flag_name + " or --" + topic_flag + ", not both");
  auto& invocation = object_at(spec, {"invocation"});
  invocation.erase(key);
  if (!topic.empty())
    object_at(invocation, {key, "topic"}) = {{"messageQueueType", brokers::built_in.name},
                                             {"topic", topic}};
  if (!function.empty())
    object_at(invocation, {key, "function"}) = {
        {"type", "name"}, {"name", reference_to(node, kind::function, function).at("name")}};
  if (!alias.empty())
    object_at(invocation, {key, "function"})["alias"] = alias;
}

} // namespace

flags invocation_flags() {
  const std::string policy = "spec.invocation.";
  return flags{{"async-retry-max-attempts", takes::number, "Attempts at a stored call [15]", "",
                policy + "retry.maxAttempts"},
               {"async-retry-backoff", takes::text,
                "The first pause between them, which doubles [1s]", "",
                policy + "retry.backoffBase"},
               {"async-max-age", takes::text, "Time until a stored call is given up [6h]", "",
                policy + "maxAge"},
               {"async-on-success", takes::text,
                "A function that is told of each success; '' for none"},
               {"async-on-failure", takes::text, "The same for each dead letter"},
               {"async-on-success-topic", takes::text, "A topic that is told of each success"},
               {"async-on-failure-topic", takes::text, "The same for each dead letter"},
               {"async-concurrency", takes::number, "The most stored calls at once [32; 128 runs]",
                "", policy + "concurrency"},
               {"async-rate", takes::text, "The most that start in a time, as 10/s or 100/5m", "",
                policy + "rate"},
               {"async-max-backlog", takes::number, "The most that may wait or be dead [1000000]",
                "", policy + "maxBacklogCalls"},
               {"async-max-backlog-bytes", takes::number,
                "The most bytes that they may have [1073741824]", "", policy + "maxBacklogBytes"},
               {"state", takes::nothing, "Give it a keyspace in the state API"},
               {"state-keyspace", takes::text,
                "Functions that name the same one share it [its name]", "", "spec.state.keyspace"},
               {"state-max-keys", takes::number, "The most keys in it [10000]", "",
                "spec.state.maxKeys"},
               {"state-max-value-bytes", takes::number, "The largest value [262144]", "",
                "spec.state.maxValueBytes"},
               {"state-ttl", takes::text, "How long a key lasts, unless its write says [for ever]",
                "", "spec.state.defaultTTL"}} +
         unsupported("any worker may get a call; --key-from gives each key its own state and order",
                     takes::text, {"state-sticky-source", "state-sticky-name"});
}

void store_invocation(const arguments& args, const client& node, json::object& spec) {
  store_destination(args, node, "async-on-success", "onSuccess", spec);
  store_destination(args, node, "async-on-failure", "onFailure", spec);
  if (args.has("state") && args.is_on("state"))
    (void)object_at(spec, {"state"});
  else if (args.has("state"))
    spec.erase("state");
}

} // namespace troupe::cli
