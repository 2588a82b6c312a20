#include "cli/objects/functions.hpp"

#include "base/url.hpp"
#include "cli/objects/releases.hpp"

#include <iostream>

namespace troupe::cli {

namespace {

constexpr std::size_t max_error_bytes = 65'536;

} // namespace

void print_last_words(const client& node, const std::string& name, wall_time since) {
  // While an older version serves, the newest lines of the log are not those of the failed load.
  std::string worker_id;
  const auto page = node.fetch({.target = admin_path_of(node, name)});
  for (const auto& start : items_at(page, {"recentColdStarts"}))
    if (worker_id.empty() && !text_at(start, {"error"}).empty())
      worker_id = text_at(start, {"worker"});
  std::string worker;
  std::string words;
  auto log = open_log(
      node, name, worker_id.empty() ? "tail=100" : "tail=100&worker=" + percent_encode(worker_id));
  for_each_line(log, [&](const json::value& line) {
    const auto text = text_at(line, {"text"});
    // The node's clock may be behind ours.
    if (text.starts_with("troupe: ") || parse_timestamp(text_at(line, {"time"})) < since - 2s)
      return true;
    if (text_at(line, {"worker"}) != worker)
      words.clear();
    worker = text_at(line, {"worker"});
    words += "  " + text + '\n';
    return true;
  });
  std::cerr << words;
}

net::http_response open_log(const client& node, const std::string& name, const std::string& query) {
  return node.open({.target = "/admin/logs/" + percent_encode(node.ns()) + '/' +
                              percent_encode(name) + '?' + query});
}

void await_load(const client& node, const std::string& name, const std::string& title) {
  const auto began = wall_now();
  // The node keeps the function's own limit.
  auto answer = node.send(
      {"POST", "/admin/load/" + percent_encode(node.ns()) + '/' + percent_encode(name)}, never);
  const auto status = answer.head().status;
  const auto body = answer.read_body(max_error_bytes);
  if (status == 204)
    return;
  if (answer.head().find("X-Fission-Component").empty())
    throw node.chosen_target().refusal_of(status, body);
  print_last_words(node, name, began);
  throw error{errc::load_failed,
              title + " cannot start: " + text_at(json_or_null(body), {"message"})};
}

} // namespace troupe::cli
