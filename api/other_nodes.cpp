#include "api/other_nodes.hpp"

#include "messages/text.hpp"

#include <future>
#include <ranges>

namespace troupe::api {

namespace {

constexpr duration lag_limit = 10s;

struct pending_answer {
  known_node node;
  std::future<json::value> body;
};

/// All at once, so that silent nodes cost one wait between them. `target` ends where a parameter
/// can follow.
std::vector<pending_answer> ask_each(const node_client& node, const std::vector<known_node>& nodes,
                                     const std::string& target, duration patience,
                                     const std::string& method = "GET") {
  std::vector<pending_answer> answers;
  answers.reserve(nodes.size());
  for (const auto& one : nodes)
    answers.push_back({one, std::async(std::launch::async, [=, name = one.identity.name] {
                         return parse_json(node.fetch_from(
                             name, target + "node=" + percent_encode(name), patience, method));
                       })});
  return answers;
}

} // namespace

std::vector<node_answer> ask_every_node(const node_client& node, const std::string& target,
                                        duration patience, const std::function<json::object()>& own,
                                        const std::string& method) {
  std::vector<node_answer> answers;
  std::vector<known_node> others;
  known_node self;
  self.identity.name = node.name();
  try {
    for (auto& one : node.nodes().nodes)
      (one.identity.name == node.name() ? self : others.emplace_back()) = std::move(one);
  } catch (const error& problem) {
    auto& unknown = answers.emplace_back();
    unknown.node.identity.name = "other nodes";
    unknown.error = problem.what();
  }
  auto pending = ask_each(node, others, target, patience, method);
  pending.push_back(
      {std::move(self), std::async(std::launch::deferred, [&] { return json::value(own()); })});
  // Our own first, while the others are at work.
  for (auto& [one, body] : std::views::reverse(pending)) {
    auto& answer = answers.emplace_back(node_answer{std::move(one)});
    try {
      answer.body = std::move(body.get().as_object());
    } catch (const std::exception& thrown) {
      answer.error = thrown.what();
    }
  }
  std::ranges::sort(answers, {}, [](auto& one) { return std::tie(one.node.identity.name); });
  return answers;
}

json::object gap(std::string_view node, std::string_view error) {
  return {{"node", node}, {"error", valid_utf8(error)}};
}

void await_effect_everywhere(const node_client& node, kind what, const object_key& key,
                             store_version version, duration patience) {
  node.await_effect(what, key, version, patience);
  auto known = node.nodes();
  std::erase_if(known.nodes, [&](const known_node& one) {
    const auto is_standby = !one.identity.roles.calls_functions() && one.holds.pool == 0;
    return one.identity.name == known.own_name || is_standby || (!one.is_linked && !one.is_ready);
  });
  const auto target = "/admin/sync?kind=" + std::string{info_of(what).plural} +
                      "&namespace=" + percent_encode(key.ns) + "&name=" + percent_encode(key.name) +
                      "&version=" + std::to_string(version) + '&';
  std::vector<std::pair<std::string, std::string>> failed;
  for (auto& [one, body] : ask_each(node, known.nodes, target, lag_limit)) {
    try {
      body.get();
    } catch (const error& problem) {
      failed.emplace_back(one.identity.name, problem.what());
    }
  }
  if (failed.empty())
    return;

  // One that is not ready gets no calls, and catches up before it does.
  std::vector<std::string> lagging;
  for (const auto& one : node.nodes().nodes)
    for (const auto& [name, why] : failed)
      if (one.identity.name == name && one.is_ready)
        lagging.push_back(std::string{name}.append(" (").append(why).append(")"));
  if (!lagging.empty())
    throw error{errc::unavailable, "these nodes lag: " + join(lagging, ", ")};
}

} // namespace troupe::api
