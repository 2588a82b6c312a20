#include "api/other_nodes.hpp"

#include "api/admin/handlers.hpp"
#include "base/task_group.hpp"
#include "base/text.hpp"
#include <fmt/core.h>

namespace troupe::api {

namespace {

constexpr duration lag_limit = 10s;

/// Asks in parallel, so that the timeouts of silent nodes do not add up.
void ask_each(const context& api, std::vector<node_answer>& nodes, const node_query& query,
              duration max_wait) {
  task_group others;
  const auto fill = [&](node_answer& one) {
    try {
      one.body = document_in(ask(api, one.node.identity.name, query, max_wait));
    } catch (const std::exception& thrown) {
      one.error = thrown.what();
    }
  };
  for (auto& one : nodes)
    if (nodes.size() == 1)
      fill(one);
    else
      others.run([&one, fill] { fill(one); });
}

} // namespace

node_reply reply_to(const context& api, const node_query& query) {
  try {
    return caf::visit([&](const auto& one) -> node_reply { return answer(api, one); }, query);
  } catch (const std::exception& thrown) {
    return failure_of(thrown);
  }
}

node_reply ask(const context& api, const std::string& node, const node_query& query,
               duration max_wait) {
  const auto is_own = node.empty() || node == api.node.name();
  auto reply = is_own ? reply_to(api, query) : api.node.send_to(node, query, max_wait);
  if (const auto* why = caf::get_if<failure>(&reply))
    throw error{*why};
  return reply;
}

json::object document_in(const node_reply& view) {
  const auto* text = caf::get_if<node_view>(&view);
  return text != nullptr ? std::move(parse_json(text->json).as_object()) : json::object{};
}

node_view view_of(const json::object& document) {
  return {json::serialize(document)};
}

std::vector<node_answer> ask_every_node(const context& api, const node_query& query,
                                        duration max_wait) {
  std::vector<node_answer> answers;
  const auto known = attempt([&] { return api.node.nodes(); });
  if (const auto* all = std::get_if<node_list>(&known))
    for (const auto& one : all->nodes)
      answers.push_back({one});
  else
    answers.emplace_back().node.identity.name = api.node.name();
  ask_each(api, answers, query, max_wait);
  if (const auto* why = std::get_if<failure>(&known)) {
    answers.emplace_back().node.identity.name = "other nodes";
    answers.back().error = why->message;
  }
  return answers;
}

json::object gap(std::string_view node, std::string_view error) {
  return {{"node", node}, {"error", valid_utf8(error)}};
}

void await_effect_everywhere(const context& api, kind what, const object_key& key,
                             store_version version, duration max_wait) {
  api.node.await_release(what, key, version, max_wait);
  std::vector<node_answer> others;
  for (const auto& one : api.node.nodes().nodes) {
    const auto is_standby = !one.identity.roles.calls_functions() && one.holds.pool == 0;
    if (one.identity.name != api.node.name() && !is_standby && (one.is_linked || one.is_ready))
      others.push_back({one});
  }
  ask_each(api, others, await_change{std::string{info_of(what).plural}, key, version}, lag_limit);
  std::erase_if(others, [](const node_answer& one) { return one.error.empty(); });
  if (others.empty())
    return;

  // A node that is not ready gets no calls, and catches up before it does.
  std::vector<std::string> lagging;
  for (const auto& one : api.node.nodes().nodes)
    for (const auto& failed : others)
      if (one.identity.name == failed.node.identity.name && one.is_ready)
        lagging.push_back(fmt::format("{} ({})", one.identity.name, failed.error));
  if (!lagging.empty())
    throw error{errc::unavailable, "these nodes lag: " + join(lagging, ", ")};
}

} // namespace troupe::api
