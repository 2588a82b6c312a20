#pragma once

#include "base/time.hpp"
#include "resources/event_triggers.hpp"
#include "resources/handlers.hpp"
#include "resources/invocation.hpp"
#include "resources/kinds.hpp"
#include "resources/methods.hpp"
#include "resources/path_template.hpp"

#include <array>
#include <memory>
#include <optional>
#include <variant>
#include <vector>

// Fission's resources as the node uses them: checked, and with run-time defaults filled in.
// The stored JSON is never rebuilt from these, which is why unknown fields survive.
namespace troupe {

/// The largest code that a Package may hold inline.
inline constexpr std::size_t max_literal_bytes = 262'144;

/// The annotation in which the CLI notes the name of a Package's single file, for error messages.
inline constexpr std::string_view source_name_annotation = "troupe/source-name";

/// With the value `strict`, a `requestsPerPod` of 1 counts for every executor.
inline constexpr std::string_view enforcement_annotation = "fission.io/concurrency-enforcement";

/// Names in a worker's pod that an Environment must leave to us.
inline constexpr std::string_view sidecar_container = "fetcher";
inline constexpr std::string_view sidecar_volume = "troupe-agent";

/// Where code comes from: `literal`, else `url`, else archive storage under `digest`.
struct code_source {
  std::string digest; ///< SHA-256 in hex: of the content, or of a URL that has no checksum.
  std::optional<std::string> literal = {};
  std::string url = {};
  bool has_checksum = true;

  [[nodiscard]] bool is_stored() const { return !literal && url.empty(); }
};

struct build_spec;

struct package_spec {
  std::optional<code_source> deployment;        ///< The spec's, or else the last good build.
  bool has_deployment = false;                  ///< The spec has one, even if we cannot use it.
  std::shared_ptr<const build_spec> build = {}; ///< Null without a source.
};

/// The part of an Environment that a worker is made from.
struct runtime_spec {
  int version = 1;
  std::string image;
  std::vector<std::string> command; ///< With its arguments. Empty selects a runtime by image.
  string_map variables;
  bool keep_archive = false;
  std::uint64_t memory_limit = 0; ///< In bytes, on one machine. Zero is none.
};

struct builder_spec {
  std::string image; ///< Empty if there is no builder.
  std::string command;
  string_map variables;
  std::uint64_t memory_limit = 0;
  std::string digest;
};

template <class Spec>
struct resource;
struct function_spec;

struct environment_spec {
  runtime_spec runtime;
  std::string runtime_digest; ///< Changes exactly when its workers must be replaced.
  builder_spec builder;
  std::size_t pool_size = 0;
  duration grace_period{};
  std::string json; ///< The whole spec, on a cluster: pods take fields that mean nothing to us.
  /// Set in an environment that is made up for one function, whose workers are started for it.
  std::shared_ptr<const resource<function_spec>> owner;
};

struct scaling_policy {
  std::size_t min_workers = 0; ///< Started even if nobody calls.
  std::size_t max_workers = 500;
  std::uint32_t slots_per_worker = 1;
  std::size_t retained_workers = 0;
  bool once_only = false;
  duration idle_timeout = 120s;
  duration start_timeout = 120s;

  bool operator==(const scaling_policy&) const = default;
};

struct streaming_limits {
  duration idle{};  ///< Zero takes the node's default.
  duration total{}; ///< Zero is unlimited.
};

struct call_limits {
  duration timeout = 60s;
  std::optional<streaming_limits> streaming; ///< Replaces `timeout`.
};

enum class executor : std::uint8_t { poolmgr, newdeploy, container };

[[nodiscard]] constexpr std::string_view name_of(executor which) {
  constexpr std::array names{"poolmgr", "newdeploy", "container"};
  return names.at(static_cast<std::size_t>(which));
}

/// One entry of `env` or `envFrom`.
struct variable_source {
  std::string name; ///< Or the prefix, for all keys of an object.
  std::string value = {};
  kind what = kind::secret;
  std::string object = {}; ///< Empty for a plain value.
  std::string key = {};    ///< Empty for all.
  bool is_optional = false;
};

/// A writable folder that outlives workers. The functions of a namespace share it by its name.
struct volume {
  std::string name;
  std::string path;
};

/// What a function adds to its environment, or for a container has in its place.
struct worker_spec {
  std::vector<variable_source> variables; ///< A later one wins.
  bool needs_own_pod = false;             ///< Only the kubelet knows some of their values.
  std::vector<std::string> command;       ///< Of a container.
  std::string run;                        ///< The shell line that starts a `server` function.
  std::uint16_t port = 0;                 ///< Where either listens if it ignores `$PORT`.
  std::vector<volume> volumes;
  std::uint64_t memory_limit = 0;
  std::string json;   ///< The function's whole spec, on a cluster.
  std::string digest; ///< A hash of the spec, without the values of variables.

  /// Whether it asks for something that a generic worker cannot take on at its load.
  [[nodiscard]] bool needs_own_start() const {
    return needs_own_pod || !run.empty() || !volumes.empty();
  }
};

struct version_policy {
  std::uint32_t retained = 10;
  bool is_manual = false; ///< Only the versions that `fn publish` has marked are retained.
};

/// How a function is listed to MCP clients.
struct tool_spec {
  std::string name;
  std::string description;
  std::string input_schema; ///< JSON.
  std::string alias;        ///< Empty for the live version.
};

[[nodiscard]] inline std::string default_tool_name(const object_key& function) {
  return function.ns + '-' + function.name;
}

struct function_spec {
  executor runs_on = executor::poolmgr;
  std::shared_ptr<const worker_spec> worker; ///< Null if it adds nothing to a pooled worker.
  std::string environment;
  std::string package;
  std::string entry_point;
  const handler_format* handler = find_handler("");
  std::string fallback; ///< The page that a `static` function serves for an unknown path.
  std::vector<std::string> secrets;
  std::vector<std::string> config_maps;
  scaling_policy scaling;
  call_limits limits;
  version_policy versioning;
  std::shared_ptr<const tool_spec> tool;               ///< Null unless it is one.
  std::shared_ptr<const invocation_policy> invocation; ///< Null for the defaults.
  std::shared_ptr<const state_spec> state;             ///< Null unless it uses the state API.
  std::shared_ptr<const keyed_spec> keyed;             ///< Null unless its calls name a key.
  std::string digest; ///< Of all that a version records, but for the code.

  [[nodiscard]] bool is_static() const { return handler->server == served_by::node; }
  [[nodiscard]] bool is_server() const { return handler->server == served_by::command; }
  [[nodiscard]] bool is_workflow() const { return handler->name == "workflow"; }
  [[nodiscard]] bool takes_turns() const { return keyed || is_workflow(); }
};

struct weighted_function {
  std::string name; ///< May be qualified, as in `orders:prod`.
  std::uint32_t weight = 1;
};

struct ingress_rule {
  std::string host; ///< Empty for any.
  std::string path;
  std::string path_type;
  std::string tls_secret;
  string_map annotations;
  bool is_wider_than_route = false; ///< Its path also covers other routes, which must stay hidden.

  [[nodiscard]] bool covers_host(std::string_view authority) const;
};

/// The headers are whole lines, and leave out `Access-Control-Allow-Origin`.
struct cors_policy {
  std::vector<std::string> origins; ///< May hold `*`.
  std::string preflight_headers;
  std::string response_headers;
};

/// Who may call a route.
struct access_policy {
  enum class type : std::uint8_t { anyone, api_key, jwt };

  type admits = type::api_key;
  std::vector<std::string> keys = {}; ///< By name. Empty admits every key of the namespace.
  std::string issuer = {};
  std::string audience = {};
  std::string jwks_url = {}; ///< Empty for the one that the issuer announces.
};

struct rate_limit {
  enum class subject : std::uint8_t { address, key, header };

  duration interval{}; ///< Between two requests, in the long run.
  std::int64_t burst = 1;
  subject by = subject::address;
  std::string header;
  std::uint64_t id = 0; ///< Stays the same for as long as the route and these settings do.
};

struct trigger_spec {
  path_template path;
  bool keep_prefix = false;
  method_set methods = 0;
  std::string host;
  std::vector<weighted_function> functions;
  std::shared_ptr<const ingress_rule> ingress; ///< Null unless it wants an Ingress.
  std::shared_ptr<const cors_policy> cors;     ///< Null leaves CORS to the function.
  std::shared_ptr<const access_policy> access; ///< Null leaves it to the node's own tokens.
  std::shared_ptr<const rate_limit> limit;
  invocation_mode mode = invocation_mode::as_asked;

  [[nodiscard]] bool needs_credentials() const {
    return access && access->admits != access_policy::type::anyone;
  }
};

struct canary_spec {
  std::string trigger;
  std::string new_function; ///< A version, if the trigger calls an alias.
  std::string old_function;
  std::uint32_t step = 0;
  duration interval{};
  std::uint32_t tolerated_percent = 0;
  bool has_ended = false; ///< By its status, which the watcher does not follow.
};

/// The content of a Secret or a ConfigMap.
struct file_set_spec {
  string_map files;
  std::string digest;
};

/// Something to tell the author of an object about one of its fields.
struct finding {
  enum class severity : std::uint8_t {
    ignored,     ///< Not supported, and the object works without it.
    unsupported, ///< Not supported, and the object cannot work.
    invalid,
  };

  severity level = severity::invalid;
  std::string field;
  std::string message;

  [[nodiscard]] std::string text() const { return field + ": " + message; }
};

struct resource_base {
  object_meta meta;
  std::vector<finding> findings;

  /// The gravest finding that keeps this object from working, if any.
  [[nodiscard]] const finding* blocker() const;
};

template <class Spec>
struct resource : resource_base {
  Spec spec;
};

using package = resource<package_spec>;
using environment = resource<environment_spec>;
using function = resource<function_spec>;
using http_trigger = resource<trigger_spec>;
using file_set = resource<file_set_spec>;
using event_trigger = resource<event_trigger_spec>;
using canary = resource<canary_spec>;

/// Reads and checks one object. Whatever is wrong with it, bad JSON included, is in its findings.
[[nodiscard]] inline std::shared_ptr<resource_base>
parse_resource(kind what, std::string_view json, capabilities can = machine_capabilities) {
  return info_of(what).parse(what, json, can);
}

/// `T` must be the resource type of the kind `what`.
template <class T>
[[nodiscard]] T parse_as(kind what, std::string_view json,
                         capabilities can = machine_capabilities) {
  return std::move(static_cast<T&>(*parse_resource(what, json, can)));
}

} // namespace troupe
