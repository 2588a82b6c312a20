#include "api/admin/handlers.hpp"
#include "base/text.hpp"

namespace troupe::api {

namespace {

struct admin_path {
  std::string_view method;
  std::string_view pattern;
  void (*serve)(const context&, request&);
};

constexpr std::array paths{
    admin_path{"GET", "/admin/overview", serve_overview},
    admin_path{"GET", "/admin/history", serve_history},
    admin_path{"GET", "/admin/functions", serve_functions},
    admin_path{"GET", "/admin/functions/{namespace}/{name}", serve_function},
    admin_path{"POST", "/admin/functions/{namespace}/{name}/recycle", recycle_function},
    admin_path{"GET", "/admin/functions/{namespace}/{name}/versions", serve_versions},
    admin_path{"GET", "/admin/functions/{namespace}/{name}/release", serve_release},
    admin_path{"POST", "/admin/functions/{namespace}/{name}/rollback", roll_back_function},
    admin_path{"GET", "/admin/routes", serve_routes},
    admin_path{"GET", "/admin/routes/match", serve_route_match},
    admin_path{"GET", "/admin/triggers", serve_triggers},
    admin_path{"GET", "/admin/backlogs", serve_backlogs},
    admin_path{"GET", "/admin/stored-calls/list", serve_stored_calls},
    admin_path{"GET", "/admin/stored-calls/show", serve_stored_call},
    admin_path{"POST", "/admin/stored-calls/cancel", cancel_stored_calls},
    admin_path{"GET", "/admin/dlq/list", serve_stored_calls},
    admin_path{"GET", "/admin/dlq/show", serve_stored_call},
    admin_path{"POST", "/admin/dlq/redrive", redrive_dead_letters},
    admin_path{"POST", "/admin/dlq/purge", purge_dead_letters},
    admin_path{"GET", "/admin/keys/list", serve_keys},
    admin_path{"GET", "/admin/keys/show", serve_key},
    admin_path{"GET", "/admin/keys/holdings", serve_holdings},
    admin_path{"POST", "/admin/keys/delete", delete_keys},
    admin_path{"GET", "/admin/runs/list", serve_runs},
    admin_path{"GET", "/admin/runs/show", serve_run},
    admin_path{"POST", "/admin/runs/signal", signal_run},
    admin_path{"POST", "/admin/runs/cancel", cancel_run},
    admin_path{"POST", "/admin/runs/retry", retry_run},
    admin_path{"GET", "/admin/ledger/export", export_ledger},
    admin_path{"POST", "/admin/ledger/import", import_ledger},
    admin_path{"GET", "/admin/pools", serve_pools},
    admin_path{"GET", "/admin/actors", serve_actors},
    admin_path{"POST", "/admin/actors/restart", serve_actor_restart},
    admin_path{"GET", "/admin/installation", serve_installation},
    admin_path{"GET", "/admin/runtime", serve_runtime},
    admin_path{"GET", "/admin/nodes", serve_nodes},
    admin_path{"POST", "/admin/nodes/drain", serve_drain},
    admin_path{"POST", "/admin/nodes/restart", serve_restart},
    admin_path{"POST", "/admin/nodes/log-level", serve_log_level},
    admin_path{"GET", "/admin/logs/{namespace}/{name}", serve_log},
    admin_path{"GET", "/admin/builds/{namespace}/{name}", serve_build_log},
    admin_path{"GET", "/admin/sync", serve_sync},
};

bool fits(std::string_view pattern, const std::vector<std::string>& segments) {
  return std::ranges::equal(split(pattern.substr(1), '/'), segments,
                            [](std::string_view wanted, std::string_view given) {
                              return wanted.starts_with('{') || wanted == given;
                            });
}

} // namespace

void serve_admin(const context& api, request& call) {
  auto segments = call.segments();
  // Fission's name for `/admin/dlq/...`.
  if (segments.size() == 4 && segments[0] == "v1" && segments[2] == "dlq")
    segments = {"admin", "dlq", call.segments()[3]};
  const auto* path = std::ranges::find_if(
      paths, [&](const admin_path& one) { return fits(one.pattern, segments); });
  if (path == paths.end()) {
    json::array patterns;
    for (const auto& one : paths)
      patterns.emplace_back(one.pattern);
    call.refuse_path({{"paths", std::move(patterns)}});
  }
  if (call.method() != path->method)
    call.refuse_method();
  path->serve(api, call);
}

} // namespace troupe::api
