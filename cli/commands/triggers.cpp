#include "base/digest.hpp"
#include "base/text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/releases.hpp"
#include "cli/objects/timers.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/schedule.hpp"

#include <algorithm>

namespace troupe::cli {

namespace {

constexpr const char* noun = "trigger";
constexpr std::int64_t max_rounds = 10'000;

flag required(flag one) {
  one.required = true;
  return one;
}

flags namespace_flags() {
  return old_namespace_flag("triggerNamespace,triggerns") + old_namespace_flag("fnNamespace,fns");
}

column function_column() {
  return {"FUNCTION_NAME", callee_of};
}

void store_settings(const arguments& args, const client& node, json::object& trigger) {
  args.store_flags(trigger);
  auto& spec = object_at(trigger, {"spec"});
  if (args.has("function")) {
    (void)reference_to(node, kind::function, args.text("function"));
    spec["functionref"] = {{"type", "name"}, {"name", args.text("function")}};
  }
  store_callee(args, node, trigger);
  if (args.has("secret") && !args.text("secret").empty())
    (void)reference_to(node, kind::secret, args.text("secret"));
  if (args.has("method")) {
    auto method = args.text("method");
    std::ranges::transform(method, method.begin(), to_upper);
    spec["method"] = method;
  }
  if (args.has("metadata"))
    for (const auto& [key, value] : args.pairs("metadata"))
      object_at(spec, {"metadata"})[key] = value;
  if (args.has("labelselector"))
    store_labels(args, "labelselector", object_at(spec, {"labelselector"}));
}

void create(const arguments& args, kind what) {
  const client node{args};
  auto trigger = node.draft(what, args.has("name") ? args.text("name") : random_uuid());
  store_settings(args, node, trigger);
  if (what == kind::watch_trigger)
    object_at(trigger, {"spec"})["namespace"] = node.ns();
  if (!split_qualified(callee_of(trigger)).second.empty())
    node.check(what, trigger); // An older CRD would drop the alias or the version.
  create_object(node, what, noun, trigger);
  if (what == kind::time_trigger && !args.is_on("dry"))
    say_next_times(node, trigger);
}

command create_command(kind what, const flags& settings, std::string example) {
  return {"create",
          "Create a trigger",
          flags{{"name", takes::text, "The trigger's name [a UUID]"},
                required({"function", takes::text, "The function to call"})} +
              callee_flags() + settings + spec_flags(),
          [what](const arguments& args) { create(args, what); },
          {},
          std::move(example)};
}

command update_command(kind what, flags settings) {
  for (auto& one : settings)
    one.required = false;
  settings = flags{{"function", takes::text, "The function to call"}} + callee_flags() + settings;
  return {
      "update", "Change a trigger", flags{name_flag(noun)} + without_defaults(settings),
      [what, settings](const arguments& args) {
        if (std::ranges::none_of(settings, [&](const flag& one) { return args.has(one.name()); }))
          refuse("there is nothing to update; see --help for what can be changed");
        const client node{args};
        const auto updated = node.update(what, args.text("name"), [&](json::object& trigger) {
          store_settings(args, node, trigger);
        });
        say("trigger '" + args.text("name") + "' updated");
        if (what == kind::time_trigger)
          say_next_times(node, updated);
      }};
}

std::string zone_of_node(const arguments& args) {
  try {
    return default_zone(client{args});
  } catch (const error&) { // There is no node to ask.
    return local_zone();
  }
}

void show_schedule(const arguments& args) {
  const auto rounds = args.number("round", 1);
  if (rounds > max_rounds)
    refuse("--round must be at most " + std::to_string(max_rounds));
  auto time = args.has("from") ? parse_timestamp(args.text("from")) : wall_now();
  if (!time)
    refuse("--from must be a time such as 2030-01-02T03:04:05Z, not '" + args.text("from") + "'");
  const auto ticks = [&] {
    const auto zone = zone_of_node(args);
    try {
      return schedule{args.text("cron"), zone};
    } catch (const error& refusal) {
      refuse(std::string{"--cron: "} + refusal.what());
    }
  }();
  say("Time zone:    " + ticks.zone_name());
  say("From:         " + ticks.format(*time));
  for (std::int64_t round = 1; round <= rounds; ++round) {
    time = ticks.next_after(*time);
    say("Invocation " + std::to_string(round) + ": " + ticks.format(*time));
  }
}

std::string selector_of(const json::value& trigger) {
  std::vector<std::string> pairs;
  for (const auto& label : members_at(trigger, {"spec", "labelselector"}))
    pairs.push_back(std::string{label.key()} + '=' + text_at(label.value(), {}));
  return join(pairs, ",");
}

} // namespace

command timer_command() {
  constexpr auto what = kind::time_trigger;
  const auto cron = required(
      {"cron", takes::text, "The schedule, such as '30 2 * * *' or '@every 1m'", "", "spec.cron"});
  const flags settings{
      cron,
      {"method", takes::text, "The HTTP method", "POST", "spec.method"},
      {"subpath", takes::text, "The path that the function sees", "/", "spec.subpath"}};
  return {
      .names = command_names_of(what),
      .help = "Manage the schedules that call functions",
      .options = namespace_flags(),
      .children = {create_command(what, settings,
                                  "troupe timer create --function report --cron '30 2 * * *'"),
                   update_command(what, settings),
                   list_command(what, noun,
                                {name_column(), field_column("CRON", "spec.cron"),
                                 function_column(), field_column("METHOD", "spec.method", "POST"),
                                 field_column("SUBPATH", "spec.subpath", "/"), ready_column()}),
                   delete_trigger_command(what),
                   wait_command(what, noun),
                   {"showschedule,show",
                    "Show when a schedule would fire",
                    {cron,
                     {"round", takes::number, "How many times to show", "1"},
                     {"from", takes::text, "The time to begin after, in RFC 3339 [now]"}},
                    show_schedule}}};
}

command watch_command() {
  constexpr auto what = kind::watch_trigger;
  const flags settings{
      {"type", takes::text, "pod, service, job or replicationcontroller", "pod", "spec.type"},
      {"labelselector", takes::texts, "Only objects with these labels, as a=b,c=d"}};
  return {.names = command_names_of(what),
          .help = "Manage the Kubernetes events that call functions",
          .options = namespace_flags(),
          .children = {
              create_command(what, settings, "troupe watch create --function audit --type pod"),
              list_command(what, noun,
                           {name_column(),
                            namespace_column(),
                            field_column("OBJTYPE", "spec.type"),
                            {"LABELS", selector_of},
                            function_column(),
                            ready_column()}),
              delete_trigger_command(what), wait_command(what, noun)}};
}

command queue_command() {
  constexpr auto what = kind::queue_trigger;
  constexpr auto for_keda = "Stored for KEDA, and has no effect";
  const flags settings{
      required({"topic", takes::text, "The topic or subject to consume", "", "spec.topic"}),
      {"resptopic", takes::text, "Where answers go", "", "spec.respTopic"},
      {"errortopic", takes::text, "Where failed messages go", "", "spec.errorTopic"},
      {"maxretries", takes::number, "Further calls after a failed one", "0", "spec.maxRetries"},
      {"contenttype,c", takes::text, "Of the messages", "application/json", "spec.contentType"},
      {"mqtkind", takes::text, "keda or fission, which chooses the headers", "keda",
       "spec.mqtkind"},
      {"metadata", takes::texts, "A setting of the broker, as KEY=VALUE"},
      {"secret", takes::text, "A secret with further settings", "", "spec.secret"},
      {"maxreplicacount", takes::number, "The most calls at once", "100", "spec.maxReplicaCount"},
      {"minreplicacount", takes::number, for_keda, "0", "spec.minReplicaCount"},
      {"pollinginterval", takes::number, for_keda, "30", "spec.pollingInterval"},
      {"cooldownperiod", takes::number, for_keda, "300", "spec.cooldownPeriod"}};
  const flag type{"mqtype", takes::text, supported_brokers(), "kafka", "spec.messageQueueType"};
  return {.names = command_names_of(what),
          .help = "Manage the message queues that call functions",
          .options = namespace_flags(),
          .children = {
              create_command(what, flags{type} + settings,
                             "troupe mqt create --function bill --topic orders --metadata "
                             "bootstrapServers=localhost:9092"),
              update_command(what, settings),
              list_command(what, noun,
                           {name_column(), function_column(),
                            field_column("MESSAGE_QUEUE_TYPE", "spec.messageQueueType", "kafka"),
                            field_column("TOPIC", "spec.topic"),
                            field_column("RESPONSE_TOPIC", "spec.respTopic"),
                            field_column("ERROR_TOPIC", "spec.errorTopic"),
                            field_column("MAX_RETRIES", "spec.maxRetries", "0"),
                            field_column("PUB_MSG_CONTENT_TYPE", "spec.contentType"),
                            ready_column(), namespace_column()}),
              delete_trigger_command(what), wait_command(what, noun)}};
}

} // namespace troupe::cli
