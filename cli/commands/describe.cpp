// `fn describe` and `fn recycle`.

#include "base/terminal.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/commands/usage_columns.hpp"
#include "cli/objects/builds.hpp"
#include "cli/objects/environments.hpp"
#include "messages/stored_calls.hpp"

#include "cli/objects/releases.hpp"
#include <fmt/core.h>
#include <fmt/format.h>

namespace troupe::cli {

namespace {

constexpr std::size_t max_events_shown = 5;

std::string view_path(const client& node, const arguments& args) {
  if (args.text("name").empty())
    refuse("--name is empty");
  return admin_path_of(node, args.text("name"));
}

void print_fact(std::string_view label, const std::string& text) {
  constexpr std::size_t width = 13;
  if (!text.empty())
    say(fmt::format("{:{}}{}", label, width,
                    indented(terminal_safe(text), std::string(width, ' '))));
}

void print_section(const std::string& heading, json::array rows, const columns& layout,
                   std::size_t limit = std::string::npos) {
  if (rows.empty())
    return;
  say('\n' + heading +
      (rows.size() > limit ? fmt::format(", the newest {} of {}:", limit, rows.size()) : ":"));
  rows.resize(std::min(rows.size(), limit));
  for (const auto& line : lines_of_table(rows, layout))
    say("  " + line);
}

std::string next_step(const json::value& view) {
  const auto place = " -n " + text_at(view, {"namespace"});
  if (text_at(view, {"reason"}).starts_with("PackageBuild"))
    return "troupe pkg logs --name " + text_at(view, {"package"}) + place;
  if (text_at(view, {"reason"}) == "LoadFailed" || text_at(view, {"state"}) == "failing")
    return "troupe fn logs --name " + text_at(view, {"name"}) + place;
  return "";
}

void print_verdict(const client& node, const json::value& view) {
  const auto reason = text_at(view, {"reason"});
  print_fact("Function:", text_at(view, {"namespace"}) + '/' + text_at(view, {"name"}));
  print_fact("State:", text_at(view, {"state"}));
  print_fact(value_at(view, {"ready"}) == true ? "Because:" : "Not ready:",
             reason.empty() ? "" : reason + ": " + text_at(view, {"message"}));
  const auto hindrance = reason.empty() ? text_at(view, {"message"}) : "";
  print_fact("Held up:", hindrance.empty()
                             ? trouble_of_environment(node, text_at(view, {"environment"}))
                             : hindrance);
  if (const auto name = text_at(view, {"environment"}); !name.empty())
    if (const auto env = node.find(kind::environment, name))
      print_fact("Runtime:", remark_on_runtime(node, *env));
  print_fact("See:", next_step(view));
  print_fact("Version:", text_at(view, {"version"}));
}

void print_figures(const json::value& view) {
  const auto count = [&](json_path path, const char* noun) {
    return counted(number_at(view, path), noun);
  };
  const auto time = [&](const char* name) { return rounded_time(real_at(view, {"recent", name})); };
  const auto timeout = number_at(view, {"limits", "timeoutSeconds"});
  print_fact("Environment:", text_at(view, {"environment"}));
  print_fact("Executor:", text_at(view, {"executor"}));
  print_fact("Package:", text_at(view, {"package"}));
  print_fact("Entry point:", text_at(view, {"entryPoint"}));
  print_fact("Revision:", text_at(view, {"revision"}));
  print_fact("Limits:", fmt::format("{} to {} with {} each, {} a call, {}s idle",
                                    number_at(view, {"limits", "minWorkers"}),
                                    count({"limits", "maxWorkers"}, "worker"),
                                    count({"limits", "slotsPerWorker"}, "slot"),
                                    timeout > 0 ? std::to_string(timeout) + 's' : "no limit on",
                                    number_at(view, {"limits", "idleTimeoutSeconds"})));
  print_fact("Now:", fmt::format("{} in flight, {} waiting", count({"inFlight"}, "call"),
                                 number_at(view, {"waiting"})));
  if (number_at(view, {"recent", "calls"}) > 0)
    print_fact("Last minute:",
               fmt::format("{}, {}; mean {}, longest {}, mean wait {}",
                           count({"recent", "calls"}, "call"), count({"recent", "errors"}, "error"),
                           time("meanMs"), time("maxMs"), time("meanWaitMs")));
  print_fact("In all:", fmt::format("{}, {}, {}, {} and {} coalesced", count({"calls"}, "call"),
                                    count({"errors"}, "error"), count({"coldStarts"}, "cold start"),
                                    count({"lookups"}, "lookup"), number_at(view, {"coalesced"})));
}

std::string leases_of(const json::value& worker) {
  std::vector<std::string> leases;
  for (const auto& lease : items_at(worker, {"leases"}))
    leases.push_back(text_at(lease, {"router"}) + '=' +
                     std::to_string(number_at(lease, {"slots"})));
  return join(leases, ",");
}

std::string methods_of(const json::value& route) {
  return listed(items_at(route, {"methods"}));
}

std::string address_of(const json::value& route) {
  return text_at(route, {"host"}) + text_at(route, {"path"}) +
         (value_at(route, {"isPrefix"}) == true ? "*" : "");
}

/// The lag over all partitions. Only a queue trigger has one, once its broker has answered.
std::string lag_of(const json::value& trigger) {
  const auto& partitions = items_at(trigger, {"lag"});
  std::int64_t messages = 0;
  for (const auto& partition : partitions)
    messages += number_at(partition, {"messages"});
  return partitions.empty() ? "-" : std::to_string(messages);
}

std::string last_error_of(const json::value& trigger) {
  const auto time = text_at(trigger, {"lastErrorTime"});
  return (time.empty() ? "" : time + ' ') + text_at(trigger, {"lastError"});
}

void print_parts(const json::value& view) {
  const auto name = field_column("NAME", "name");
  const auto time = field_column("TIME", "time");
  const auto age = [](const json::value& worker) {
    return rounded_time(1000 * real_at(worker, {"ageSeconds"}));
  };
  print_section("Workers", items_at(view, {"workerList"}),
                with_usage({name,
                            field_column("VERSION", "version", "-"),
                            field_column("PHASE", "phase"),
                            {"AGE", age},
                            {"SLOTS LEASED", leases_of}},
                           items_at(view, {"workerList"})));
  print_section("Routes", items_at(view, {"routes"}),
                {name,
                 {"METHODS", methods_of},
                 {"URL", address_of},
                 field_column("SERVED", "served"),
                 field_column("MESSAGE", "message")});
  print_section("Triggers", items_at(view, {"triggers"}),
                {name,
                 field_column("KIND", "kind"),
                 field_column("SOURCE", "source"),
                 field_column("NEXT", "next", "-"),
                 field_column("BACKLOG", "backlog", "unknown"),
                 {"LAG", lag_of},
                 field_column("FAILED", "failed"),
                 field_column("READY", "ready"),
                 field_column("TROUBLE", "trouble"),
                 {"LAST ERROR", last_error_of}});
  print_section("Cold starts", items_at(view, {"recentColdStarts"}),
                {time, time_column("WAITING", "waitingMs"), time_column("FETCHING", "fetchingMs"),
                 time_column("LOADING", "loadingMs"), field_column("ERROR", "error")},
                max_events_shown);
  print_section("Causes of failure", items_at(view, {"causes"}),
                {field_column("COUNT", "count"), field_column("LAST", "lastTime"),
                 field_column("CAUSE", "cause")});
  print_section("Failures", items_at(view, {"failures"}),
                {time, field_column("REQUEST", "requestId"), field_column("STATUS", "status"),
                 field_column("METHOD", "method"), field_column("PATH", "path"),
                 time_column("TOOK", "tookMs"), field_column("CAUSE", "cause")},
                max_events_shown);
}

void describe_version(const arguments& args, const client& node, const std::string& name) {
  const auto all = node.fetch({.target = view_path(node, args) + "/versions"});
  for (const auto& version : items_at(all, {"versions"})) {
    if (text_at(version, {"name"}) != name)
      continue;
    if (print_document(args, version))
      return;
    print_fact("Version:", node.ns() + '/' + name);
    print_fact("State:", text_at(version, {"state"}));
    print_fact("Because:", text_at(version, {"message"}));
    print_fact("Published:", text_at(version, {"time"}));
    print_fact("Description:", text_at(version, {"description"}));
    print_fact("Changes:", listed(items_at(version, {"changes"})));
    print_fact("Rollback to:", text_at(version, {"rollbackOf"}));
    print_fact("Code:", text_at(version, {"packageDigest"}));
    print_fact("Aliases:", listed(items_at(version, {"aliases"})));
    return;
  }
  refuse(name + " belongs to an earlier function of that name");
}

void print_backlogs(const client& node, const std::string& function) {
  // A node of an earlier release lacks the path.
  auto response = node.send({.target = "/admin/backlogs?namespace=" + percent_encode(node.ns()) +
                                       "&function=" + percent_encode(function)},
                            steady_clock::now() + 1min);
  const auto view = json_or_null(response.read_body(1U << 20U));
  for (const auto& one : items_at(view, {"backlogs"})) {
    const auto trigger = text_at(one, {"trigger"});
    const auto is_own = trigger == alarms_backlog || trigger == runs_backlog;
    print_fact(!is_own                   ? "Stored:"
               : trigger == runs_backlog ? "Runs:"
                                         : "Alarms:",
               fmt::format("{} waiting, {} running, {}{}", number_at(one, {"waiting"}),
                           number_at(one, {"running"}),
                           counted(number_at(one, {"deadLetters"}), "dead letter"),
                           trigger.empty() || is_own ? "" : ", from the trigger " + trigger));
  }
}

void describe(const arguments& args) {
  const client node{args};
  if (const auto version = chosen_version(args, node, args.text("name")); !version.empty())
    return describe_version(args, node, version);
  const auto view = node.fetch({.target = view_path(node, args)});
  if (!print_document(args, view)) {
    print_verdict(node, view);
    print_fact("Key from:", text_at(view, {"keyFrom"}));
    print_figures(view);
    print_backlogs(node, args.text("name"));
    print_parts(view);
  }
  warn_of_gaps(view);
}

void recycle(const arguments& args) {
  const client node{args};
  const auto answer = node.fetch({"POST", view_path(node, args) + "/recycle"});
  say("function '" + args.text("name") + "' replaces " +
      counted(number_at(answer, {"workers"}), "worker"));
}

} // namespace

command describe_command() {
  return {"describe", "Show how a function is doing, and why it is not ready",
          flags{name_flag("function"), output_flag()} + qualifier_flags("alias", "version"),
          describe};
}

command recycle_command() {
  return {"recycle",
          "Replace a function's workers without a failed call",
          {name_flag("function")},
          recycle};
}

} // namespace troupe::cli
