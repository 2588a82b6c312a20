#include "api/context.hpp"
#include "api/other_nodes.hpp"
#include "messages/text.hpp"

namespace troupe::api {

namespace {

/// For clients that wrote to Kubernetes' API, and want their next call to see the change.
void await_change(const context& api, request& call, bool is_for_all) {
  const auto* info = std::find_if(all_kinds.begin(), all_kinds.end(), [&](const kind_info& one) {
    return one.plural == call.parameter("kind");
  });
  if (info == all_kinds.end())
    throw error{errc::bad_request, "kind must be a plural, such as functions"};
  const object_key key{call.parameter("namespace"), call.parameter("name")};
  if (is_for_all)
    await_effect_everywhere(api.node, info->id, key, call.number("version"), effect_limit);
  else
    api.node.await_effect(info->id, key, call.number("version"), effect_limit);
}

void restart_actor(const context& api, request& call) {
  if (call.parameter("node") == "all")
    throw error{errc::bad_request, "name the one node on which to restart the actor"};
  const auto name = call.parameter("name");
  api.node.restart_actor(call.parameter("kind"), name.empty() ? call.parameter("kind") : name);
}

} // namespace

void serve_admin(const context& api, request& call) {
  const auto& segments = call.segments();
  const auto path = join({segments.begin() + 1, segments.end()}, "/");
  const auto is_log = segments.size() == 4 && (segments[1] == "logs" || segments[1] == "builds");
  constexpr std::array plain_paths{"actors", "actors/restart", "calls", "nodes", "sync", "logs"};
  if (!is_log && std::find(plain_paths.begin(), plain_paths.end(), path) == plain_paths.end())
    call.refuse_path();
  if (call.method() != (path == "actors/restart" ? "POST" : "GET"))
    call.refuse_method();
  if (is_log)
    return (segments[1] == "logs" ? serve_log : serve_build_log)(api, call,
                                                                 {segments[2], segments[3]});
  if (path == "logs")
    return serve_own_log(api, call);

  const auto node = call.parameter("node");
  const auto is_own = node == api.node.name();
  if (!node.empty() && node != "all" && !is_own) {
    const auto answer = api.node.send_to(
        node, {0, std::string{call.method()}, std::string{call.stream().head().target}},
        effect_limit);
    return call.respond(answer.status, answer.body);
  }
  json::object result;
  if (path == "actors")
    result["actors"] = node == "all" ? describe_all_actors(api.node) : api.node.describe_actors();
  else if (path == "nodes")
    result["nodes"] =
        is_own ? json::array(1, describe_own_node(api.node)) : describe_nodes(api.node);
  else if (path == "calls")
    result = api.config.count_calls({call.parameter("namespace"), call.parameter("trigger")},
                                    call.parameter("function"));
  else if (path == "sync")
    await_change(api, call, !is_own);
  else
    restart_actor(api, call);
  call.respond(200, json::serialize(result));
}

} // namespace troupe::api
