#include "api/admin/handlers.hpp"
#include "api/admin/paging.hpp"
#include "api/other_nodes.hpp"

#include <spdlog/spdlog.h>

namespace troupe::api {

namespace {

constexpr duration other_node_limit = 10s;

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

kind kind_named(std::string_view plural) {
  const auto* info = find_kind(&kind_info::plural, plural);
  if (info == nullptr)
    throw error{errc::bad_request, "kind must be a plural, such as functions"};
  return info->id;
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
  // Throws if the node list is unavailable, so that the request fails instead of being partial.
  (void)api.node.nodes();
  if (const auto node = call.parameter("node"); !node.empty() && node != "all")
    return call.respond(document_in(ask(api, node, describe_node{})));
  json::array all;
  for (const auto& [node, body, problem] : ask_every_node(api, describe_node{}, other_node_limit)) {
    if (const auto& described = items_at(body, {"nodes"}); !described.empty())
      all.push_back(described.front());
    else
      all.emplace_back(facts_of(node)).as_object()["error"] = problem;
  }
  call.respond({{"nodes", std::move(all)}});
}

void serve_drain(const context& api, request& call) {
  const auto node = call.parameter("node");
  if (node == "all")
    throw error{errc::bad_request, "name the one node to drain"};
  call.respond(202, caf::get<node_view>(ask(api, node, drain_node{})).json);
  if (node.empty() || node == api.node.name())
    api.config.drain_node();
}

void serve_restart(const context& api, request& call) {
  if (!api.config.restart_node)
    throw error{
        errc::unsupported,
        "a cluster's nodes are restarted with 'kubectl rollout restart', which loses no call"};
  call.respond({{"node", api.node.name()}, {"pid", api.config.restart_node()}});
}

void serve_log_level(const context& api, request& call) {
  const auto levels = chosen(call, "level", {"debug", "info", "warn", "error"});
  if (levels.size() != 1)
    throw error{errc::bad_request, "level must be one of debug, info, warn, error"};
  const set_log_level query{levels.front()};
  if (call.parameter("node") != "all")
    return call.respond(document_in(ask(api, call.parameter("node"), query)));
  json::array nodes;
  json::array gaps;
  for (const auto& [node, body, problem] : ask_every_node(api, query, other_node_limit)) {
    if (problem.empty())
      nodes.emplace_back(node.identity.name);
    else
      gaps.push_back(gap(node.identity.name, problem));
  }
  call.respond({{"nodes", std::move(nodes)}, {"gaps", std::move(gaps)}});
}

/// For clients that wrote to Kubernetes' API, and want their next call to see the change.
void serve_sync(const context& api, request& call) {
  const await_change query{call.parameter("kind"),
                           {call.parameter("namespace"), call.parameter("name")},
                           call.number("version")};
  if (const auto node = call.parameter("node"); !node.empty() && node != "all")
    (void)ask(api, node, query);
  else
    await_effect_everywhere(api, kind_named(query.plural), query.key, query.version, effect_limit);
  call.respond({});
}

node_view answer(const context& api, const describe_node& /*query*/) {
  return view_of(describe_own_node(api));
}

/// Only replies. The caller starts the drain once it has sent the reply.
node_view answer(const context& api, const drain_node& /*query*/) {
  spdlog::info("asked to drain through the admin API");
  return view_of({{"node", api.node.name()}});
}

node_view answer(const context& api, const set_log_level& query) {
  spdlog::set_level(spdlog::level::from_str(query.level));
  spdlog::log(spdlog::get_level(), "the log level is now {}", log_level());
  return view_of(
      {{"nodes", json::array(1, json::value(api.node.name()))}, {"gaps", json::array{}}});
}

acknowledged answer(const context& api, const await_change& query) {
  api.node.await_release(kind_named(query.plural), query.key, query.version, effect_limit);
  return {};
}

} // namespace troupe::api
