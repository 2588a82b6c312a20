#pragma once

#include "messages/kinds.hpp"
#include "messages/methods.hpp"
#include "messages/path_template.hpp"
#include "messages/time.hpp"
#include "messages/triggers/specs.hpp"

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
  std::optional<code_source> deployment;        ///< Without one in the spec, the last good build.
  bool has_deployment = false;                  ///< In the spec, even one that we cannot use.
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

/// What a function adds to its environment, or for a container has in its place.
struct worker_spec {
  std::vector<variable_source> variables; ///< A later one wins.
  bool needs_own_pod = false;             ///< Only the kubelet knows some of their values.
  std::vector<std::string> command;
  std::uint16_t port = 0;
  std::uint64_t memory_limit = 0;
  std::string json;   ///< The function's whole spec, on a cluster.
  std::string digest; ///< Of all that the values of its variables do not cover.
};

struct function_spec {
  executor runs_on = executor::poolmgr;
  std::shared_ptr<const worker_spec> worker; ///< Null for a pooled function without variables.
  std::string environment;
  std::string package;
  std::string entry_point;
  std::vector<std::string> secrets;
  std::vector<std::string> config_maps;
  scaling_policy scaling;
  call_limits limits;
};

struct weighted_function {
  std::string name;
  std::uint32_t weight = 1;
};

struct ingress_rule {
  std::string host; ///< Empty for any.
  std::string path;
  std::string path_type;
  std::string tls_secret;
  string_map annotations;
};

/// Headers are whole lines, without the origin's.
struct cors_policy {
  std::vector<std::string> origins; ///< May hold `*`.
  std::string preflight_headers;
  std::string response_headers;
};

struct trigger_spec {
  path_template path;
  bool keep_prefix = false;
  method_set methods = 0;
  std::string host;
  std::vector<weighted_function> functions;
  std::shared_ptr<const ingress_rule> ingress; ///< Null unless it wants an Ingress.
  std::shared_ptr<const cors_policy> cors;     ///< Null leaves CORS to the function.
};

struct canary_spec {
  std::string trigger;
  std::string new_function;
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

using any_resource =
    std::variant<package, environment, function, http_trigger, file_set, event_trigger, canary>;

[[nodiscard]] const resource_base& base_of(const any_resource& object);

/// Reads and checks one object. Whatever is wrong with it, bad JSON included, is in its findings.
[[nodiscard]] any_resource parse_resource(kind what, std::string_view json,
                                          platform where = platform::machine);

} // namespace troupe
