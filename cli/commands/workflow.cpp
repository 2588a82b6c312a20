#include "base/digest.hpp"
#include "base/files.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "messages/keys.hpp"
#include "resources/versions.hpp"

#include <fmt/core.h>

#include <thread>

namespace troupe::cli {

namespace {

constexpr std::size_t max_cell_bytes = 100;
constexpr std::size_t max_shown_bytes = 4096;

std::string target_for(const client& node, std::string_view action, const std::string& workflow,
                       const std::string& id) {
  return fmt::format("/admin/runs/{}?namespace={}&function={}&id={}", action,
                     percent_encode(node.ns()), percent_encode(workflow), percent_encode(id));
}

json::value ask(const arguments& args, const char* method, std::string_view action,
                const std::string& query = {}, std::string body = {}) {
  const client node{args};
  return node.fetch({method,
                     target_for(node, action, args.text("workflow"), args.text("name")) + query,
                     {},
                     std::move(body)});
}

/// Empty without `--input`.
std::string input_of(const arguments& args) {
  auto text = args.text("input");
  if (text.starts_with('@'))
    text = decode_text(read_file(text.substr(1)));
  if (args.has("input") && !is_json(text))
    refuse(R"(--input must be JSON, such as '{"id": 7}' or '"text"', or @FILE for a file with it)");
  return text;
}

void await_output(const client& node, const std::string& workflow, const std::string& id) {
  for (duration pause = 10ms;; pause = std::min<duration>(2 * pause, 1s)) {
    const auto run = node.fetch({.target = target_for(node, "show", workflow, id)});
    const auto state = text_at(run, {"state"});
    if (state == "succeeded")
      return say(text_at(run, {"output"}));
    if (state == "cancelled")
      refuse("run '" + id + "' was cancelled");
    if (state == "failed")
      refuse("run '" + id + "' has failed: " + text_at(run, {"cause"}));
    if (const auto cause = text_at(run, {"cause"}); !cause.empty())
      warn(fmt::format("run '{}' is tried again: {}", id, cause));
    std::this_thread::sleep_for(pause);
  }
}

void start(const arguments& args) {
  const client node{args};
  const auto name = args.text("name");
  const auto workflow = split_qualified(name).first;
  if (text_at(node.get(kind::function, workflow), {"spec", "handler"}) != "workflow")
    refuse("function '" + workflow + "' is no workflow; give it 'fn update --workflow'");
  const auto id = args.has("id") ? args.text("id") : random_hex(16);
  if (const auto why = error_in_key(id); !why.empty())
    refuse("--id is the run's key, and " + why);
  const auto run = node.fetch(
      {"POST",
       "/admin/call/" + percent_encode(node.ns()) + '/' + percent_encode(name),
       {{"Content-Type", "application/json"}, {std::string{key_header}, percent_encode(id)}},
       input_of(args)});
  const auto is_new = value_at(run, {"isNew"}) == true;
  if (!args.is_on("wait"))
    return say("run '" + id + (is_new ? "' started" : "' exists already"));
  if (!is_new)
    warn("run '" + id + "' exists already");
  await_output(node, workflow, id);
}

column short_column(const std::string& heading, const std::string& field, std::size_t max_bytes) {
  return {heading,
          [=](const json::value& one) { return one_line(text_at(one, {field}), max_bytes); }};
}

void list(const arguments& args) {
  const client node{args};
  const auto is_everywhere = args.is_on("all-namespaces");
  const auto runs = fetch_pages(args, node,
                                fmt::format("/admin/runs/list?namespace={}&function={}&state={}",
                                            is_everywhere ? "" : percent_encode(node.ns()),
                                            percent_encode(args.text("workflow")),
                                            percent_encode(args.text("state"))),
                                "runs");
  if (runs.empty() && !is_everywhere && args.has("workflow"))
    (void)node.get(kind::function, args.text("workflow"));
  if (!print_document(args, runs))
    print_table(runs,
                (is_everywhere ? columns{field_column("NAMESPACE", "namespace")} : columns{}) +
                    columns{field_column("ID", "id"), field_column("WORKFLOW", "function"),
                            field_column("STATE", "state"), field_column("STARTED", "startedAt"),
                            field_column("DUE", "dueAt"), field_column("ENDED", "endedAt"),
                            short_column("CAUSE", "cause", max_cell_bytes)});
}

std::string time_of(const json::value& record, std::string_view field) {
  const std::chrono::milliseconds time{number_at(record, {field})};
  return time == 0ms ? "" : precise_timestamp(wall_time{time});
}

std::string outcome_of(const json::value& step) {
  std::vector<std::string> parts;
  if (const auto child = text_at(step, {"child"}); !child.empty())
    parts.push_back("run " + child);
  if (value_at(step, {"timedOut"}) == true)
    parts.emplace_back("timed out");
  else if (const auto result = text_at(step, {"result"}); !result.empty() && result != "null")
    parts.push_back(result);
  if (const auto until = time_of(step, "until");
      !until.empty() && text_at(step, {"state"}) == "waiting")
    parts.push_back("until " + until);
  if (const auto problem = text_at(step, {"error"}); !problem.empty())
    parts.push_back(problem);
  return one_line(join(parts, "; "), max_cell_bytes);
}

void print_steps(const json::value& run) {
  const auto length = [](const json::value& step) {
    const auto ended = real_at(step, {"endedAt"});
    return ended == 0 ? "" : rounded_time(ended - real_at(step, {"startedAt"}));
  };
  print_table(items_at(run, {"steps"}),
              {field_column("STEP", "number"),
               field_column("KIND", "kind"),
               short_column("NAME", "name", max_cell_bytes),
               field_column("STATE", "state"),
               field_column("ATTEMPTS", "attempts"),
               {"STARTED", [](const json::value& step) { return time_of(step, "startedAt"); }},
               {"TOOK", length},
               {"OUTCOME", outcome_of}});
}

void describe(const arguments& args) {
  const auto run = ask(args, "GET", "show");
  if (print_document(args, run))
    return;
  const auto state = [](const json::value& one) {
    return text_at(one, {"state"}) +
           (value_at(one, {"isCancelling"}) == true ? ", cancelling" : "");
  };
  const auto waits = [](const json::value& one) {
    std::vector<std::string> open;
    for (const auto& step : items_at(one, {"steps"}))
      if (text_at(step, {"state"}) == "waiting" && text_at(one, {"endedAt"}).empty())
        open.emplace_back(trim(text_at(step, {"kind"}) + ' ' + text_at(step, {"name"})));
    return join(open, ", ");
  };
  print_fields(
      run, {field_column("ID", "id"),
            field_column("Workflow", "function"),
            field_column("Version", "version"),
            field_column("Parent", "parent.id"),
            {"State", state},
            {"Steps", [](auto& one) { return std::to_string(items_at(one, {"steps"}).size()); }},
            {"Waits in", waits},
            field_column("Started", "startedAt"),
            field_column("Due", "dueAt"),
            field_column("Ended", "endedAt"),
            field_column("Cause", "cause"),
            short_column("Input", "input", max_shown_bytes),
            short_column("Output", "output", max_shown_bytes)});
}

void history(const arguments& args) {
  const auto run = ask(args, "GET", "show");
  if (print_document(args, run))
    return;
  print_steps(run);
  json::array signals;
  std::ranges::copy_if(items_at(run, {"signals"}), std::back_inserter(signals),
                       [](const auto& one) { return text_at(one, {"child"}).empty(); });
  if (signals.empty())
    return;
  say("");
  print_table(signals, {short_column("SIGNAL", "name", max_cell_bytes),
                        {"CAME", [](const json::value& one) { return time_of(one, "at"); }},
                        short_column("VALUE", "value", max_cell_bytes)});
}

void send_signal(const arguments& args) {
  (void)ask(args, "POST", "signal", "&signal=" + percent_encode(args.text("signal")),
            input_of(args));
  say(fmt::format("run '{}' has the signal '{}'", args.text("name"), args.text("signal")));
}

void cancel(const arguments& args) {
  const auto run = ask(args, "POST", "cancel", args.is_on("force") ? "&force=true" : "");
  say("run '" + args.text("name") +
      (text_at(run, {"state"}) == "cancelled" ? "' is cancelled" : "' is being cancelled"));
}

void retry(const arguments& args) {
  (void)ask(args, "POST", "retry", args.is_on("latest") ? "&latest=true" : "");
  say("run '" + args.text("name") + "' goes on");
}

command runs_command() {
  const flags one_run{{.names = "name", .help = "The run's id", .required = true},
                      {"workflow", takes::text, "Its workflow, if several have a run of that id"}};
  return {
      .names = "runs",
      .help = "Look at and steer runs",
      .children = {
          {"list", "List them",
           list_flags() + flags{{"workflow", takes::text, "Only this workflow's"},
                                {"state", takes::text,
                                 "Only waiting, running, succeeded, failed or cancelled ones"},
                                {"limit", takes::number, "The most to show", "100"}},
           list},
          {"describe", "Show a run's state, input and output", one_run + flags{output_flag()},
           describe},
          {"history", "Show its steps and signals", one_run + flags{output_flag()}, history},
          {"signal", "Send it a signal, which is kept until it waits for that",
           one_run + flags{{.names = "signal", .help = "The signal's name", .required = true},
                           {"input", takes::text, "Its value as JSON, or @FILE"}},
           send_signal},
          {"cancel", "Have it clean up and end",
           one_run + flags{{"force", takes::nothing, "End it without running its code again"}},
           cancel},
          {"retry", "Resume a failed run at the step that has failed",
           one_run + flags{{"latest", takes::nothing, "On the live version instead of its own"}},
           retry}}};
}

} // namespace

command workflow_command() {
  return {.names = "workflow",
          .help = "Start workflows, and look after their runs",
          .children = {{"run",
                        "Start a run",
                        {name_flag("workflow"),
                         {"input", takes::text, "Its input as JSON, or @FILE"},
                         {"id", takes::text, "Its id, which starts at most one run [a new one]"},
                         {"wait", takes::nothing, "Wait for its end, and print its output"}},
                        start},
                       runs_command()},
          .example = R"(troupe workflow run --name order --input '{"item": "book"}' --wait)"};
}

} // namespace troupe::cli
