#include "api/admin/handlers.hpp"
#include "api/admin/paging.hpp"
#include "api/other_nodes.hpp"

#include <spdlog/spdlog.h>

namespace troupe::api {

namespace {

constexpr duration other_node_limit = 10s;

/// For the answer to get away, over a link too, before the node begins to close things.
constexpr duration parting_limit = 1s;

json::object facts_of(const known_node& node) {
  json::array roles;
  for (const auto which : all_roles)
    if (node.identity.roles.has(which))
      roles.emplace_back(name_of(which));
  json::array holds;
  if (node.holds.pool != 0)
    holds.emplace_back(name_of(role::pool));
  if (node.holds.triggers != 0)
    holds.emplace_back(name_of(role::triggers));
  return {{"name", node.identity.name},
          {"roles", std::move(roles)},
          {"holds", std::move(holds)},
          {"version", node.identity.release},
          {"protocol", node.identity.speaks.newest},
          {"address", node.address},
          {"ready", node.is_ready},
          {"links", json::array{}}};
}

std::string_view log_level() {
  constexpr std::array names{"debug", "debug", "info", "warn", "error"};
  return names.at(static_cast<std::size_t>(spdlog::get_level()));
}

json::object describe_own_node(const context& api) {
  const auto known = api.node.nodes();
  json::object own;
  json::array links;
  for (const auto& one : known.nodes) {
    if (one.identity.name == known.own_name)
      own = facts_of(one);
    else
      links.push_back(
          json::object{{"node", one.identity.name}, {"up", one.is_linked}, {"error", one.trouble}});
  }
  own["links"] = std::move(links);
  own["messagesSent"] = known.messages_sent;
  own["logLevel"] = log_level();
  own["draining"] = api.stopping.load();
  own["uptimeSeconds"] = (wall_now() - api.started) / 1s;
  return {{"nodes", json::array(1, std::move(own))}};
}

} // namespace

void serve_nodes(const context& api, request& call) {
  // First, so that it fails as a whole if the nodes are not known.
  auto own = describe_own_node(api);
  if (call.parameter("node") == api.node.name())
    return call.respond(own);
  json::array all;
  for (const auto& [node, body, problem] :
       ask_every_node(api.node, "/admin/nodes?", other_node_limit, [&] { return own; })) {
    if (const auto& described = items_at(body, {"nodes"}); !described.empty())
      all.push_back(described.front());
    else
      all.emplace_back(facts_of(node)).as_object()["error"] = problem;
  }
  call.respond({{"nodes", std::move(all)}});
}

void drain_node(const context& api, request& call) {
  if (call.parameter("node") == "all")
    throw error{errc::bad_request, "name the one node to drain"};
  spdlog::info("asked to drain through the admin API");
  call.respond(202, json::serialize(json::object{{"node", api.node.name()}}));
  (void)call.stream().peer_closed(parting_limit);
  api.config.drain_node();
}

void set_log_level(const context& api, request& call) {
  const auto levels = chosen(call, "level", {"debug", "info", "warn", "error"});
  if (levels.size() != 1)
    throw error{errc::bad_request, "level must be one of debug, info, warn, error"};
  const auto set_here = [&] {
    spdlog::set_level(spdlog::level::from_str(levels.front()));
    spdlog::log(spdlog::get_level(), "the log level is now {}", log_level());
    return json::object{{"nodes", json::array(1, json::value(api.node.name()))},
                        {"gaps", json::array{}}};
  };
  if (call.parameter("node") != "all")
    return call.respond(set_here());
  json::array nodes;
  json::array gaps;
  for (const auto& [node, body, problem] :
       ask_every_node(api.node, "/admin/nodes/log-level?level=" + levels.front() + '&',
                      other_node_limit, set_here, "POST")) {
    if (problem.empty())
      nodes.emplace_back(node.identity.name);
    else
      gaps.push_back(gap(node.identity.name, problem));
  }
  call.respond({{"nodes", std::move(nodes)}, {"gaps", std::move(gaps)}});
}

/// For clients that wrote to Kubernetes' API, and want their next call to see the change.
void await_change(const context& api, request& call) {
  const auto* info = std::find_if(all_kinds.begin(), all_kinds.end(), [&](const kind_info& one) {
    return one.plural == call.parameter("kind");
  });
  if (info == all_kinds.end())
    throw error{errc::bad_request, "kind must be a plural, such as functions"};
  const object_key key{call.parameter("namespace"), call.parameter("name")};
  if (call.parameter("node") == api.node.name())
    api.node.await_effect(info->id, key, call.number("version"), effect_limit);
  else
    await_effect_everywhere(api.node, info->id, key, call.number("version"), effect_limit);
  call.respond({});
}

} // namespace troupe::api
