#pragma once

#include "api/node_client.hpp"
#include "api/request.hpp"
#include "dispatch/published.hpp"
#include "messages/calls.hpp"

#include <atomic>
#include <filesystem>

namespace troupe::dispatch {
class route_table;
class traffic_meter;
} // namespace troupe::dispatch

namespace troupe::ledger {
class service;
} // namespace troupe::ledger

namespace troupe::turns {
class runner;
} // namespace troupe::turns

namespace troupe::api {

class history;

/// How long an answer waits for a change to take effect.
inline constexpr duration effect_limit = 30s;

struct api_config {
  std::filesystem::path archives_dir;
  std::filesystem::path scratch_dir; ///< On the same file system, for uploads in progress.
  std::uint64_t max_archive_bytes = 2ULL << 30U;

  /// Lets the launcher refuse an environment that it could not run, or remark on it.
  std::function<std::optional<finding>(const runtime_spec&)> check_runtime = {};
  capabilities can = machine_capabilities;
  bool serves_objects = true;
  bool has_api_role = true;
  std::vector<std::string> namespaces = {""};
  duration prune_after{};                     ///< Zero keeps every archive.
  std::vector<std::string> fission_keys = {}; ///< For the signatures of Fission's CLI.

  std::string admin_token = {};
  std::string router_url = {};   ///< Where routes are served, as the node itself would reach them.
  std::string login_path = {};   ///< Empty unless routes need a token.
  bool use_encoded_path = false; ///< As in the router's settings.
  std::shared_ptr<const dispatch::published<dispatch::route_table>> routes = {};
  std::shared_ptr<const std::vector<dispatch::traffic_meter>> meters = {};
  std::function<std::uint64_t()> count_dropped_log_lines = {};
  std::function<std::uint64_t()> count_dropped_spans = {};
  std::function<void()> drain_node = {}; ///< Returns at once.
  /// Returns the id of the process that serves now, or throws. Null on a cluster.
  std::function<std::int64_t()> restart_node = {};
  std::function<std::vector<std::string>()> certificate_problems = {};
  std::filesystem::path history_file = {};
  call_service own_router = {};
  ledger::service* ledger = nullptr; ///< Null if there is none.
  const turns::runner* turns = nullptr;
};

/// What every handler has.
struct context {
  api_config config;
  node_client node;
  history& past;
  std::atomic<bool> stopping = false; ///< Ends watches and followed logs.
  wall_time started = wall_now();
  mutable std::atomic<int> scrapes = 0; ///< Open requests for `/metrics`.
  mutable std::atomic<int> mcp_requests = 0;
};

/// The objects that a path names.
struct scope {
  kind what;
  object_key key; ///< Either part may be empty.
};

/// `/apis/fission.io/v1/...` and `/api/v1/...`
void serve_resources(const context& api, request& call);
void serve_list(const context& api, request& call, const scope& listed);
void serve_watch(const context& api, request& call, const scope& watched);

/// `/v1/archive`
void serve_archives(const context& api, request& call);

/// `/admin/...`, and Fission's `/v1/async/...`
void serve_admin(const context& api, request& call);

/// `/mcp`, on a listener of its own.
void serve_mcp(const context& api, request& call);

/// `/metrics`
void serve_metrics(const context& api, request& call);

/// `/console/...`, and the paths that redirect to it.
void serve_console(request& call);

/// `/v1/console-session`
void serve_session(const context& api, request& call);

} // namespace troupe::api
