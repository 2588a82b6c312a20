#pragma once

#include "api/context.hpp"

// What serves each path under `/admin`. docs/openapi.yaml describes them.
namespace troupe::api {

/// The namespace and name in a path such as `/admin/functions/NAMESPACE/NAME`.
[[nodiscard]] inline object_key key_in_path(const request& call) {
  return {call.segments().at(2), call.segments().at(3)};
}

void serve_overview(const context& api, request& call);
void serve_history(const context& api, request& call);
void serve_functions(const context& api, request& call);
void serve_function(const context& api, request& call);
void recycle_function(const context& api, request& call);

void serve_versions(const context& api, request& call);
void serve_release(const context& api, request& call);
void roll_back_function(const context& api, request& call);

void serve_routes(const context& api, request& call);
void serve_route_match(const context& api, request& call);
void serve_triggers(const context& api, request& call);

void serve_backlogs(const context& api, request& call);
void serve_stored_calls(const context& api, request& call);
void serve_stored_call(const context& api, request& call);
void cancel_stored_calls(const context& api, request& call);
void redrive_dead_letters(const context& api, request& call);
void purge_dead_letters(const context& api, request& call);
void export_ledger(const context& api, request& call);
void import_ledger(const context& api, request& call);

void serve_keys(const context& api, request& call);
void serve_key(const context& api, request& call);
void serve_holdings(const context& api, request& call);
void delete_keys(const context& api, request& call);

void serve_runs(const context& api, request& call);
void serve_run(const context& api, request& call);
void signal_run(const context& api, request& call);
void cancel_run(const context& api, request& call);
void retry_run(const context& api, request& call);

void serve_actors(const context& api, request& call);
void serve_pools(const context& api, request& call);
void serve_actor_restart(const context& api, request& call);

void serve_installation(const context& api, request& call);
void serve_runtime(const context& api, request& call);

void serve_nodes(const context& api, request& call);
void serve_drain(const context& api, request& call);
void serve_restart(const context& api, request& call);
void serve_log_level(const context& api, request& call);
void serve_sync(const context& api, request& call);

void serve_log(const context& api, request& call);
void serve_build_log(const context& api, request& call);

[[nodiscard]] call_counts count_calls_to(const context& api, const object_key& target);

// How this node answers each query, its own or another node's.
[[nodiscard]] call_counts answer(const context& api, const count_calls& query);
[[nodiscard]] acknowledged answer(const context& api, const await_change& query);
[[nodiscard]] node_view answer(const context& api, const describe_node& query);
[[nodiscard]] node_view answer(const context& api, const list_actors& query);
[[nodiscard]] node_view answer(const context& api, const activity_query& query);
[[nodiscard]] acknowledged answer(const context& api, const restart_actor& query);
[[nodiscard]] node_view answer(const context& api, const drain_node& query);
[[nodiscard]] node_view answer(const context& api, const set_log_level& query);
[[nodiscard]] workers_recycled answer(const context& api, const recycle_workers& query);
[[nodiscard]] log_lines answer(const context& api, const read_log& query);
[[nodiscard]] node_view answer(const context& api, const history_query& query);

} // namespace troupe::api
