// What the CLI cannot learn from a cluster's objects.

#include "api/admin/handlers.hpp"
#include "base/text.hpp"

namespace troupe::api {

void serve_installation(const context& api, request& call) {
  json::array namespaces;
  for (const auto& ns : api.config.namespaces)
    if (!ns.empty())
      namespaces.emplace_back(ns);
  call.respond(
      json::object{{"namespaces", std::move(namespaces)}, {"routerUrl", api.config.router_url}});
}

void serve_runtime(const context& api, request& call) {
  runtime_spec runtime;
  runtime.image = call.parameter("image");
  const auto found = api.config.check_runtime ? api.config.check_runtime(runtime) : std::nullopt;
  call.respond(json::object{{"remark", found ? valid_utf8(found->message) : ""}});
}

} // namespace troupe::api
