#pragma once

#include "api/node_client.hpp"
#include "api/request.hpp"
#include "dispatch/published.hpp"

#include <atomic>
#include <filesystem>

namespace troupe::dispatch {
class route_table;
class traffic_meter;
} // namespace troupe::dispatch

namespace troupe::api {

/// How long an answer waits for a change to take effect.
inline constexpr duration effect_limit = 30s;

struct api_config {
  std::filesystem::path archives_dir;
  std::filesystem::path scratch_dir; ///< On the same file system, for uploads in progress.
  std::uint64_t max_archive_bytes = 2ULL << 30U;

  /// Lets the launcher refuse an environment that it could not run.
  std::function<std::optional<finding>(const runtime_spec&)> check_runtime = {};
  platform where = platform::machine;
  bool serves_objects = true;
  bool has_api_role = true;
  std::vector<std::string> namespaces = {""};
  duration prune_after{};                     ///< Zero keeps every archive.
  std::vector<std::string> fission_keys = {}; ///< For the signatures of Fission's CLI.

  std::string admin_token = {};
  std::shared_ptr<const dispatch::published<dispatch::route_table>> routes = {};
  std::shared_ptr<const std::vector<dispatch::traffic_meter>> meters = {};
  std::function<std::uint64_t()> count_dropped_log_lines = {};
  std::function<void()> drain_node = {}; ///< Returns at once.
};

/// What every handler has.
struct context {
  api_config config;
  node_client node;
  std::atomic<bool> stopping = false; ///< Answers that would go on for ever must end.
  wall_time started = wall_now();
  mutable std::atomic<int> scrapes = 0; ///< Of `/metrics`, under way.
};

/// The objects that a path names.
struct scope {
  kind what;
  object_key key; ///< Either part may be empty.
};

// The handlers.

/// `/apis/fission.io/v1/...` and `/api/v1/...`
void serve_resources(const context& api, request& call);
void serve_list(const context& api, request& call, const scope& listed);
void serve_watch(const context& api, request& call, const scope& watched);

/// `/v1/archive`
void serve_archives(const context& api, request& call);

/// `/admin/...`
void serve_admin(const context& api, request& call);

/// `/metrics`
void serve_metrics(const context& api, request& call);

/// `/console/...`, and the ways there.
void serve_console(request& call);

/// `/v1/console-session`
void serve_session(const context& api, request& call);

} // namespace troupe::api
