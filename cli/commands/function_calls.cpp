// `fn test` and `fn logs`.

#include "base/text.hpp"
#include "base/url.hpp"
#include "cli/commands/commands.hpp"
#include "cli/commands/shared.hpp"
#include "cli/objects/environments.hpp"
#include "cli/objects/functions.hpp"
#include "cli/objects/releases.hpp"
#include "messages/keys.hpp"
#include "resources/methods.hpp"
#include "resources/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

namespace troupe::cli {

namespace {

constexpr std::size_t max_error_bytes = 65'536;

flag log_source_flag() {
  return {.names = "dbtype", .fallback = "kubernetes", .hidden = true};
}

void check_log_source(const arguments& args) {
  if (args.text("dbtype") != "kubernetes")
    refuse("--dbtype " + args.text("dbtype") + " is not supported: the node keeps the logs itself");
}

void show_logs(const arguments& args) {
  if (args.is_on("follow") && args.is_on("reverse"))
    refuse("--reverse cannot be combined with --follow");
  check_log_source(args);
  const auto as_json = args.choice("output", {"text", "json"}) == "json";
  const client node{args};
  std::string query;
  for (const auto& [flag_name, parameter] : {std::pair{"since", "since"},
                                             {"grep", "grep"},
                                             {"request-id", "requestId"},
                                             {"level", "level"}}) {
    if (!args.has(flag_name))
      continue;
    if (args.text(flag_name).empty()) // As from a shell's variable that is not set.
      refuse(fmt::format("--{} is empty", flag_name));
    query += fmt::format("{}={}&", parameter, percent_encode(args.text(flag_name)));
  }
  // A search that showed only its last matches would seem to have found no others.
  const auto shows_all = !query.empty() && !args.has("recordcount");
  query += fmt::format("tail={}&worker={}", shows_all ? 0 : args.number("recordcount"),
                       percent_encode(args.text("pod")));
  auto log =
      open_log(node, args.text("name"), query + (args.is_on("follow") ? "&follow=true" : ""));
  std::vector<std::string> held_back;
  for_each_line(log, [&](const json::value& line) {
    auto text = text_at(line, {"text"});
    if (as_json)
      text = to_compact_json(line);
    else if (const auto id = text_at(line, {"requestId"}); args.is_on("detail"))
      text = fmt::format("{} {} {}{}", text_at(line, {"time"}), text_at(line, {"worker"}),
                         id.empty() ? "" : "requestId=" + id + ' ', text);
    if (args.is_on("reverse"))
      held_back.push_back(std::move(text));
    else
      say(text);
    return true;
  });
  std::for_each(held_back.rbegin(), held_back.rend(), say);
}

/// Escapes what cannot stand in a request line, and leaves the user's own escapes alone.
std::string escaped_path(const std::string& path) {
  std::string escaped = path.empty() || path.starts_with('/') ? "" : "/";
  for (const char c : path)
    escaped += c > ' ' && c <= '~' && c != '#' ? std::string{c} : percent_encode({&c, 1});
  return escaped;
}

std::string callee_of(const arguments& args, const client& node) {
  const auto name = args.text("name");
  const auto version = chosen_version(args, node, name);
  return qualified(name, args.has("alias") ? args.text("alias") : version);
}

net::client_request test_request(const arguments& args, const client& node) {
  net::client_request request{.method = args.text("method"), .target = "/admin/call/"};
  if (method_bit(request.method) == 0)
    refuse("'" + request.method + "' is not an HTTP method");
  std::transform(request.method.begin(), request.method.end(), request.method.begin(), to_upper);
  request.target += percent_encode(node.ns()) + '/' + percent_encode(callee_of(args, node)) +
                    escaped_path(args.text("subpath"));
  for (const auto& [key, value] : args.pairs("query")) {
    request.target += request.target.find('?') == std::string::npos ? '?' : '&';
    request.target += percent_encode(key) + '=' + percent_encode(value);
  }
  for (const auto& [name, value] : args.pairs("header", ':')) {
    if ((name + value).find_first_of("\r\n") != std::string::npos)
      refuse("--header must not hold a line break");
    // `Authorization` itself carries the admin token, which the function must not see.
    request.headers.emplace_back(
        equal_ignoring_case(name, "Authorization") ? "X-Troupe-Authorization" : name, trim(value));
  }
  if (args.is_on("async"))
    request.headers.emplace_back("X-Fission-Invoke-Mode", "async");
  if (args.has("key"))
    request.headers.emplace_back(key_header, percent_encode(args.text("key")));
  request.body = args.text("body");
  return request;
}

[[noreturn]] void explain_failure(const client& node, const std::string& name,
                                  net::http_response& response) {
  std::string body;
  while (body.size() < max_error_bytes && response.read_some(body)) {
  }
  if (!response.head().find("X-Troupe-Error").empty())
    refuse(text_at(json_or_null(body), {"error"}));
  if (!response.head().find("X-Fission-Component").empty() && body.starts_with("{\"component\"")) {
    const auto routers_own = parse_json(body);
    if (text_at(routers_own, {"reason"}) == "specialization_failed")
      refuse("function '" + name + "' cannot start: " + text_at(routers_own, {"message"}) +
             "\nSee 'troupe fn logs --name " + name + " -n " + node.ns() +
             "' for what it printed.");
    body = text_at(routers_own, {"reason"}) + ": " + text_at(routers_own, {"message"});
  }
  auto log = open_log(node, name, "tail=20");
  bool is_first = true;
  for_each_line(log, [&](const json::value& line) {
    std::cerr << (std::exchange(is_first, false) ? "Recent log:\n  " : "  ")
              << text_at(line, {"text"}) << '\n';
    return true;
  });
  refuse("function '" + name + "' answered " + std::to_string(response.head().status) + ": " +
         std::string{trim(body)});
}

void call_and_print(const arguments& args, const client& node, const std::string& name) {
  // The node enforces the function's own limits, so the CLI needs only `--timeout`.
  const auto max_wait = args.has("timeout") ? args.length_of_time("timeout") : 0s;
  auto response =
      node.send(test_request(args, node), max_wait > 0s ? steady_clock::now() + max_wait : never);
  if (const auto id = response.head().find("X-Fission-Request-ID");
      !id.empty() && args.number("verbosity") > 0)
    std::cerr << "Request ID: " << id << '\n';
  if (response.head().status >= 400)
    explain_failure(node, name, response);
  for (std::string piece; response.read_some(piece); piece.clear())
    std::cout << piece << std::flush;
  if (args.is_on("async"))
    say("");
}

/// A call waits for a broken pool to recover, and its timeout would not name the cause.
void warn_of_environment(const client& node, const json::object& function) {
  if (!node.can().run_pods)
    return;
  if (const auto trouble =
          trouble_of_environment(node, text_at(function, {"spec", "environment", "name"}));
      !trouble.empty())
    warn(trouble);
}

void call_function(const arguments& args) {
  check_log_source(args);
  const client node{args};
  const auto function = node.get(kind::function, args.text("name"));
  warn_of_environment(node, function);
  try {
    call_and_print(args, node, name_of(function));
  } catch (const error&) {
    warn_of_environment(node, function);
    throw;
  }
}

} // namespace

command test_command() {
  return {
      "test",
      "Call a function, with or without a route",
      flags{name_flag("function"),
            {"method", takes::text, "The HTTP method", "GET"},
            {"header,H", takes::texts, "A header, as NAME:VALUE"},
            {"body,b", takes::text, "The request's body"},
            {"query,q", takes::texts, "A query parameter, as KEY=VALUE"},
            {"async", takes::nothing, "Store the call, and print its id instead of waiting"},
            {"key", takes::text, "A keyed function's key, or a run's id"},
            {"subpath", takes::text, "The path that the function sees"},
            {"timeout,t", takes::text, "Give up sooner than the function's own limits, as in 5s"},
            log_source_flag()} +
          qualifier_flags("alias", "version"),
      call_function,
      {},
      "troupe fn test --name hello -q name=world"};
}

command logs_command() {
  return {
      "logs,log", "Show what a function's workers printed",
      flags{
          name_flag("function"),
          {"follow,f", takes::nothing, "Go on showing new lines"},
          {"recordcount", takes::number, "How many of the newest lines; 0, or any filter, is all",
           "20"},
          {"reverse,r", takes::nothing, "Newest first"},
          {"detail,d", takes::nothing, "With each line's time, worker and request id"},
          {"since", takes::text, "Only lines younger than this, as in 2h, or since that time"},
          {"grep", takes::text, "Only lines that match this regular expression"},
          {"request-id", takes::text, "Only that call's lines"},
          {"level", takes::text, "Only JSON lines from this level up: debug, info, warn or error"},
          {"output,o", takes::text, "text, or json for an object per line", "text"},
          {"pod", takes::text, "Only this worker's lines"},
          {"all-pods", takes::nothing, "Every worker's lines, which is the default"},
          log_source_flag()} +
          unsupported("use --request-id, which is the span's troupe.request_id", takes::text,
                      {"trace-id"}) +
          unsupported("one log has all versions; see 'fn pods --version', and use --pod",
                      takes::text, {"alias", "version"}) +
          unsupported("workers are in their function's namespace", takes::text, {"pod-namespace"}),
      show_logs};
}

} // namespace troupe::cli
