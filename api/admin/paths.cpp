#include "api/admin/handlers.hpp"
#include "messages/text.hpp"

namespace troupe::api {

namespace {

struct admin_path {
  std::string_view method;
  std::string_view pattern;
  void (*serve)(const context&, request&);
  bool takes_node = true; ///< With `node=NAME`, that node answers.
};

constexpr std::array paths{
    admin_path{"GET", "/admin/overview", serve_overview},
    admin_path{"GET", "/admin/functions", serve_functions},
    admin_path{"GET", "/admin/functions/{namespace}/{name}", serve_function},
    admin_path{"POST", "/admin/functions/{namespace}/{name}/recycle", recycle_function, false},
    admin_path{"GET", "/admin/routes", serve_routes},
    admin_path{"GET", "/admin/triggers", serve_triggers},
    admin_path{"GET", "/admin/pools", serve_pools},
    admin_path{"GET", "/admin/actors", serve_actors},
    admin_path{"POST", "/admin/actors/restart", restart_actor},
    admin_path{"GET", "/admin/nodes", serve_nodes},
    admin_path{"POST", "/admin/nodes/drain", drain_node},
    admin_path{"POST", "/admin/nodes/log-level", set_log_level},
    admin_path{"GET", "/admin/logs/{namespace}/{name}", serve_log, false},
    admin_path{"GET", "/admin/builds/{namespace}/{name}", serve_build_log, false},
    admin_path{"GET", "/admin/sync", await_change},
    admin_path{"GET", "/admin/calls", serve_route_calls},
    admin_path{"GET", "/admin/activity", serve_activity},
    admin_path{"GET", "/admin/logs", serve_own_log, false},
};

bool fits(std::string_view pattern, const std::vector<std::string>& segments) {
  return std::ranges::equal(split(pattern.substr(1), '/'), segments,
                            [](std::string_view wanted, std::string_view given) {
                              return wanted.starts_with('{') || wanted == given;
                            });
}

} // namespace

void forward(const context& api, request& call, const std::string& node, std::string target) {
  const auto answer =
      api.node.send_to(node, {0, std::string{call.method()}, std::move(target)}, effect_limit);
  call.respond(answer.status, answer.body);
}

void serve_admin(const context& api, request& call) {
  const auto* path = std::ranges::find_if(
      paths, [&](const admin_path& one) { return fits(one.pattern, call.segments()); });
  if (path == paths.end()) {
    json::array patterns;
    for (const auto& one : paths)
      patterns.emplace_back(one.pattern);
    call.refuse_path({{"paths", std::move(patterns)}});
  }
  if (call.method() != path->method)
    call.refuse_method();
  const auto node = call.parameter("node");
  if (path->takes_node && !node.empty() && node != "all" && node != api.node.name())
    return forward(api, call, node, std::string{call.stream().head().target});
  path->serve(api, call);
}

} // namespace troupe::api
