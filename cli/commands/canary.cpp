#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

namespace troupe::cli {

namespace {

constexpr const char* noun = "canary config";

flags pace_flags() {
  return {{"increment-step,step", takes::number, "The weight to move each time", "20",
           "spec.weightincrement"},
          {"increment-interval,interval,internal", takes::text, "The time between steps", "2m",
           "spec.duration"},
          {"failure-threshold,threshold", takes::number, "The percentage of failures to tolerate",
           "10", "spec.failurethreshold"}};
}

void create(const arguments& args) {
  const client node{args};
  auto config = node.draft(kind::canary, args.text("name"));
  args.store_flags(config);
  object_at(config, {"spec"})["failureType"] = "status-code";
  node.check(kind::canary, config);
  if (node.specs() == nullptr) {
    const auto trigger = node.get(kind::http_trigger, args.text("httptrigger"));
    const auto has_alias = !text_at(trigger, {"spec", "functionref", "alias"}).empty();
    for (const auto* role : {"newfunction", "oldfunction"})
      if (has_alias)
        (void)node.get(kind::version, args.text(role));
      else if (!members_at(trigger, {"spec", "functionref", "functionweights"})
                    .contains(args.text(role)))
        refuse("the trigger '" + name_of(trigger) + "' has no weight for '" + args.text(role) +
               "'; give it one with 'troupe route update --function … --weight …'");
  }
  create_object(node, kind::canary, noun, config);
}

void update(const arguments& args) {
  if (!args.has("increment-step") && !args.has("increment-interval") &&
      !args.has("failure-threshold"))
    refuse("there is nothing to update; see --help for what can be changed");
  client{args}.update(kind::canary, args.text("name"),
                      [&](json::object& config) { args.store_flags(config); });
  say(std::string{noun} + " '" + args.text("name") + "' updated");
}

} // namespace

command canary_command() {
  const columns layout{name_column(),
                       field_column("TRIGGER", "spec.trigger"),
                       field_column("FUNCTION-N", "spec.newfunction"),
                       field_column("FUNCTION-N-1", "spec.oldfunction"),
                       field_column("WEIGHT-INCREMENT", "spec.weightincrement", "20"),
                       field_column("INTERVAL", "spec.duration", "2m"),
                       field_column("FAILURE-THRESHOLD", "spec.failurethreshold", "0"),
                       field_column("FAILURE-TYPE", "spec.failureType", "status-code"),
                       field_column("STATUS", "status.status", "pending"),
                       ready_column()};
  const flags subjects{name_flag(noun),
                       {.names = "httptrigger",
                        .help = "The weighted route, or one that calls an alias",
                        .field = "spec.trigger",
                        .required = true},
                       {.names = "newfunction,newfn",
                        .help = "The function, or the alias's version, to move to",
                        .field = "spec.newfunction",
                        .required = true},
                       {.names = "oldfunction,oldfn",
                        .help = "The function or version to move from",
                        .field = "spec.oldfunction",
                        .required = true}};
  return {.names = command_names_of(kind::canary),
          .help = "Move a route to a new function in steps",
          .options = old_namespace_flag("canaryNamespace,canaryns") +
                     old_namespace_flag("fnNamespace,fns"),
          .children = {{"create",
                        "Start a canary release",
                        subjects + pace_flags() + spec_flags(),
                        create,
                        {},
                        "troupe canary create --name pay --httptrigger pay --oldfn v1 --newfn v2"},
                       {"update", "Change a canary's pace",
                        flags{name_flag(noun)} + without_defaults(pace_flags()), update},
                       show_command("get", kind::canary, noun, layout),
                       list_command(kind::canary, noun, layout),
                       {"delete",
                        "Delete a canary, and leave the weights",
                        {name_flag(noun), ignore_not_found_flag()},
                        [](const arguments& args) {
                          delete_object(args, client{args}, kind::canary, noun, args.text("name"));
                        }},
                       wait_command(kind::canary, noun)}};
}

} // namespace troupe::cli
