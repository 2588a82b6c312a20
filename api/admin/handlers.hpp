#pragma once

#include "api/context.hpp"

// What serves each path under `/admin`. docs/openapi.yaml describes them.
namespace troupe::api {

/// The namespace and name in a path such as `/admin/functions/NAMESPACE/NAME`.
[[nodiscard]] inline object_key key_in_path(const request& call) {
  return {call.segments().at(2), call.segments().at(3)};
}

void serve_overview(const context& api, request& call);
void serve_functions(const context& api, request& call);
void serve_function(const context& api, request& call);
void recycle_function(const context& api, request& call);
void serve_activity(const context& api, request& call);

void serve_routes(const context& api, request& call);
void serve_route_calls(const context& api, request& call);
void serve_triggers(const context& api, request& call);

void serve_actors(const context& api, request& call);
void serve_pools(const context& api, request& call);
void restart_actor(const context& api, request& call);

void serve_nodes(const context& api, request& call);
void drain_node(const context& api, request& call);
void set_log_level(const context& api, request& call);
void await_change(const context& api, request& call);

void serve_log(const context& api, request& call);
void serve_build_log(const context& api, request& call);
/// For another node's `serve_log`.
void serve_own_log(const context& api, request& call);

/// Has that node answer the request, as one for `target`.
void forward(const context& api, request& call, const std::string& node, std::string target);

} // namespace troupe::api
