// `call` and `fn dlq`.

#include "messages/stored_calls.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"

#include <fmt/core.h>

namespace troupe::cli {

namespace {

constexpr std::size_t max_shown_bytes = 4096;

/// What `call` and `fn dlq` differ in.
struct subject {
  std::string path;
  std::string noun;
  flags own_flags = {};
};

std::string target_for(const arguments& args, const client& node, const std::string& path) {
  return fmt::format(
      "{}?namespace={}&function={}&queue={}", path,
      args.has("all-namespaces") && args.is_on("all-namespaces") ? "" : percent_encode(node.ns()),
      percent_encode(args.has("function") ? args.text("function") : ""),
      percent_encode(args.has("queue") ? args.text("queue") : ""));
}

flag function_flag() {
  return {"function,name", takes::text, "Only this function's"};
}

columns owner_columns(const arguments& args) {
  columns layout{field_column("FUNCTION", "function"), field_column("TRIGGER", "trigger")};
  if (args.is_on("all-namespaces"))
    layout.insert(layout.begin(), field_column("NAMESPACE", "namespace"));
  return layout;
}

std::string first_line_of(const json::value& call, std::string_view key) {
  const auto text = text_at(call, {key});
  return text.substr(0, text.find('\n'));
}

void list(const subject& what, const arguments& args) {
  const client node{args};
  const auto calls = fetch_pages(args, node,
                                 target_for(args, node, what.path + "/list") + "&state=" +
                                     percent_encode(args.has("state") ? args.text("state") : ""),
                                 "messages");
  if (!print_document(args, calls))
    print_table(calls,
                columns{field_column("ID", "id")} + owner_columns(args) +
                    columns{field_column("STATE", "state"),
                            field_column("ATTEMPTS", "attempts"),
                            field_column("ACCEPTED", "enqueuedAt"),
                            field_column("DUE", "dueAt"),
                            field_column("REASON", "reason"),
                            {"CAUSE", [](auto& one) { return first_line_of(one, "cause"); }}});
}

void print_message(const std::string& title, const json::value& message) {
  say('\n' + title);
  for (const auto& header : items_at(message, {"headers"}))
    say(fmt::format("{}: {}", text_at(header.at(0), {}), text_at(header.at(1), {})));
  const auto body = base64_decode(text_at(message, {"body"})).value_or("");
  if (body.size() > max_shown_bytes || valid_utf8(body) != body)
    say(fmt::format("\n({} bytes; '-o json' has them in base64)", body.size()));
  else if (!body.empty())
    say('\n' + body);
}

void show(const subject& what, const arguments& args) {
  const client node{args};
  const auto call = node.fetch({.target = target_for(args, node, what.path + "/show") +
                                          "&id=" + percent_encode(args.text("id"))});
  if (print_document(args, call))
    return;
  print_fields(call, {field_column("ID", "id"), field_column("Function", "function"),
                      field_column("Trigger", "trigger"), field_column("Key", "key"),
                      field_column("State", "state"), field_column("Attempts", "attempts"),
                      field_column("Accepted", "enqueuedAt"), field_column("Due", "dueAt"),
                      field_column("Ended", "endedAt"), field_column("Reason", "reason"),
                      field_column("Cause", "cause")});
  if (const auto& sent = value_at(call, {"envelope"}); sent.is_object())
    print_message(fmt::format("Request: {} {}", text_at(sent, {"method"}), text_at(sent, {"path"})),
                  sent);
  if (const auto& answer = value_at(call, {"answer"}); answer.is_object())
    print_message(fmt::format("Last answer: {}", number_at(call, {"statusCode"})), answer);
}

/// `done` is the action's past participle.
void change(const subject& what, const std::string& action, const std::string& done,
            const arguments& args) {
  const auto ids = comma_separated(args, "id");
  const auto is_for_all = args.is_on("all") || args.has("function");
  if (args.has("function") && args.text("function").empty())
    refuse("--function is empty");
  if (ids.empty() != is_for_all)
    refuse("give either --id, or --function for one function's, or --all for the namespace's");
  json::object body{{"all", true}};
  if (args.has("function"))
    body = {{"function", args.text("function")}};
  if (!ids.empty())
    body = {{"ids", json::array(ids.begin(), ids.end())}};
  const client node{args};
  const auto count = number_at(node.fetch({"POST",
                                           target_for(args, node, what.path + '/' + action),
                                           {{"Content-Type", "application/json"}},
                                           json::serialize(body)},
                                          1h),
                               {"count"});
  say(done + ' ' + counted(count, what.noun));
  if (count == 0 && args.has("function") && !node.find(kind::function, args.text("function")))
    refuse("there is no function '" + args.text("function") + "' in the namespace " + node.ns());
  if (count < std::ssize(ids))
    refuse(fmt::format("{} of the ids named no {} in the namespace {}; see 'troupe call show'",
                       std::ssize(ids) - count, what.noun, node.ns()));
}

void list_backlogs(const arguments& args) {
  const client node{args};
  const auto view = node.fetch({.target = target_for(args, node, "/admin/backlogs")});
  if (text_at(view, {"ledger"}).empty())
    refuse(no_ledger);
  if (const auto trouble = text_at(view, {"trouble"}); !trouble.empty())
    items_at(view, {"backlogs"}).empty() ? refuse("the ledger does not work: " + trouble)
                                         : warn(trouble);
  if (print_document(args, items_at(view, {"backlogs"})))
    return;
  const auto oldest = [](const json::value& one) {
    const auto seconds = real_at(one, {"oldestSeconds"});
    return seconds > 0 ? rounded_time(1000 * seconds) : "";
  };
  print_table(items_at(view, {"backlogs"}),
              owner_columns(args) + columns{field_column("WAITING", "waiting"),
                                            field_column("RUNNING", "running"),
                                            field_column("DEAD", "deadLetters"),
                                            field_column("BYTES", "bytes"),
                                            {"OLDEST", oldest},
                                            field_column("SUCCEEDED", "succeeded")});
}

command listing(const subject& what, const std::string& help, const flags& more) {
  return {"list", help,
          list_flags() +
              flags{function_flag(), {"limit", takes::number, "The most to show", "100"}} +
              what.own_flags + more,
          std::bind_front(list, what)};
}

command showing(const subject& what) {
  return {"show", "Show one, with its request and its last answer",
          flags{{.names = "id", .help = "Its id", .required = true}, output_flag()} +
              what.own_flags,
          std::bind_front(show, what)};
}

command changing(const subject& what, const std::string& action, const std::string& done,
                 const std::string& help) {
  return {action, help,
          flags{{"id", takes::texts, "Only this one"},
                function_flag(),
                {"all", takes::nothing, "All of the namespace's"}} +
              what.own_flags,
          std::bind_front(change, what, action, done)};
}

} // namespace

command call_command() {
  const subject any{"/admin/stored-calls", "call"};
  return {
      .names = "call",
      .help = "Look at and cancel stored calls, which are asynchronous, delayed or a topic's",
      .children = {listing(any, "List them",
                           {{"state", takes::text,
                             "Only waiting, running, dead, succeeded, failed or cancelled ones"}}),
                   showing(any),
                   changing({any.path, "open call"}, "cancel", "Cancelled",
                            "Make no further attempt at calls"),
                   {"backlog", "Count each function's", list_flags() + flags{function_flag()},
                    list_backlogs}},
      .example = "troupe call list --function mailer --state waiting"};
}

command dead_letters_command() {
  const subject dead{"/admin/dlq", "dead letter", {{.names = "queue", .hidden = true}}};
  return {.names = "dlq",
          .help = "Manage dead letters, the stored calls and messages that have failed for good",
          .children = {listing(dead, "List them, with their causes", {}), showing(dead),
                       changing(dead, "redrive", "Redrove", "Try them again, with new attempts"),
                       changing(dead, "purge", "Purged", "Delete them")},
          .example = "troupe fn dlq redrive --name mailer"};
}

} // namespace troupe::cli
