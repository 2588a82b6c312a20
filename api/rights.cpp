#include "api/rights.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "dispatch/route_table.hpp"
#include "resources/brokers/brokers.hpp"
#include "resources/credentials.hpp"
#include "resources/route_scope.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

namespace troupe::api {

namespace {

bool only_reads(const request& call) {
  return call.method() == "GET" || call.method() == "HEAD";
}

/// What a request concerns. A path that is not known here concerns the whole installation, so a new
/// one is closed to a namespace's token until it is added.
struct reach {
  std::string ns = {}; ///< Empty for all.
  bool concerns_nobody = false;
  bool concerns_secrets = false;
};

reach reach_of_objects(std::span<const std::string> below_root) {
  const auto is_namespaced = below_root.size() > 2 && below_root[0] == "namespaces";
  const auto rest = below_root.subspan(is_namespaced ? 2 : 0);
  return {.ns = is_namespaced ? below_root[1] : "",
          .concerns_secrets = !rest.empty() && rest[0] == info_of(kind::secret).plural};
}

reach reach_of(const request& call) {
  const std::span<const std::string> path = call.segments();
  if (path.size() < 2)
    return {};
  if (path[0] == "api" || path[0] == "apis")
    return reach_of_objects(
        path.subspan(std::min<std::size_t>(path[0] == "api" ? 2 : 3, path.size())));
  // An archive has no namespace. Whoever knows its digest has had its content or its package.
  if (path[0] == "v1" && path[1] == "archive")
    return {.concerns_nobody =
                call.method() == "POST" || (only_reads(call) && !call.parameter("id").empty())};
  if (path[0] == "v1" && path[1] == "async")
    return {call.parameter("namespace")};
  if (path[0] != "admin")
    return {};
  if (is_any_of(path[1], {"backlogs", "stored-calls", "dlq", "ledger", "keys", "runs"}))
    return {call.parameter("namespace")};
  if (path.size() > 3 && is_any_of(path[1], {"functions", "logs", "builds"}))
    return {path[2]};
  if (path.size() == 2 &&
      is_any_of(path[1], {"functions", "routes", "triggers", "history", "sync"}))
    return {call.parameter("namespace")};
  return {.concerns_nobody = is_any_of(path[1], {"installation", "runtime"})};
}

[[noreturn]] void refuse(const request& call, std::string_view why) {
  throw error{errc::forbidden, fmt::format("{} {}", call.who().name, why)};
}

void check_route(const context& api, const request& call, const trigger_spec& route) {
  const auto table = api.config.routes->load();
  const auto* token = table->find_credential(call.who().locator);
  if (token == nullptr)
    refuse(call, "has been revoked");
  const auto& scopes = token->routes;
  if (std::ranges::none_of(scopes, [&](const auto& one) { return route_scope{one}.covers(route); }))
    refuse(call, fmt::format("may not write a route for {}{}; that takes a token made with --route "
                             "for it, and this one has {}",
                             route.host, route.path.text(),
                             scopes.empty() ? "none" : join(scopes, ", ")));
}

/// A server that only a secret names does not count, since the token can take it out again.
void check_queue(const request& call, const queue_spec& queue) {
  const auto* broker = find_broker(queue.broker);
  if (broker != nullptr && broker != &brokers::built_in &&
      !queue.settings.contains(canonical_setting(broker->server_setting)))
    refuse(call, fmt::format("may not use the node's own broker, whose topics all namespaces "
                             "share; set {} in the trigger's metadata",
                             broker->server_setting));
}

} // namespace

void check_rights(const request& call) {
  const auto& who = call.who();
  if (who.is != net::api_caller::type::api_token)
    return;
  const auto [ns, concerns_nobody, concerns_secrets] = reach_of(call);
  if (who.is_read_only && !only_reads(call))
    refuse(call, "is read-only");
  if (who.is_read_only && concerns_secrets)
    refuse(call, "is read-only, and so may not read secrets");
  if (who.namespaces && !concerns_nobody && !who.may_enter(ns))
    refuse(call, "is good only for the namespace " + join(*who.namespaces, ", ") +
                     (ns.empty() ? ", and this concerns the whole installation" : ""));
  // Either would outlast the token's revocation.
  if (call.segments() == std::vector<std::string>{"v1", "console-session"} ||
      (ns == system_namespace && !only_reads(call)))
    refuse(call, "may not make or revoke tokens and sessions; that takes the admin token");
}

void check_rights(const context& api, const request& call, kind what,
                  const resource_base& written) {
  if (!call.who().namespaces)
    return;
  if (what == kind::http_trigger)
    check_route(api, call, static_cast<const http_trigger&>(written).spec);
  if (what == kind::queue_trigger)
    check_queue(call, std::get<queue_spec>(static_cast<const event_trigger&>(written).spec.source));
}

void check_right_to_state(const request& call) {
  if (!call.who().may_read_state)
    refuse(call, "may not read state; 'troupe console --state' makes a link that may");
}

bool must_end(const context& api, const request& call) {
  if (api.stopping || call.who().locator.empty())
    return api.stopping;
  const auto table = api.config.routes->load();
  const auto* token = table->find_credential(call.who().locator);
  return token == nullptr || token->expires <= wall_now();
}

void log_change(const request& call) {
  if (call.method().empty() || only_reads(call) || call.is_dry_run ||
      call.who().is == net::api_caller::type::mcp_client)
    return;
  log_change(call.who(),
             fmt::format("{} {}{}{}", call.method(), call.target(),
                         call.created.empty() ? "" : " for ", call.created),
             std::to_string(call.status()));
}

void log_change(const net::api_caller& who, std::string_view what, std::string_view result) {
  // No level hides a token's changes, or the token could hide them itself.
  const auto log = spdlog::default_logger()->clone("audit");
  if (who.is == net::api_caller::type::api_token)
    log->set_level(spdlog::level::info);
  log->info("audit: {} by {}: {}", what, who.name, result);
}

} // namespace troupe::api
