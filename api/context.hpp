#pragma once

#include "api/node_client.hpp"
#include "api/request.hpp"

#include <atomic>
#include <filesystem>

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

  /// The calls that a weighted route has passed to one of its functions here.
  std::function<json::object(const object_key& trigger, const std::string& function)> count_calls =
      {};
};

/// What every handler has.
struct context {
  api_config config;
  node_client node;
  std::atomic<bool> stopping = false; ///< Answers that would go on for ever must end.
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
void serve_log(const context& api, request& call, const object_key& function);
void serve_build_log(const context& api, request& call, const object_key& code);
/// For another node's `serve_log`.
void serve_own_log(const context& api, request& call);

} // namespace troupe::api
