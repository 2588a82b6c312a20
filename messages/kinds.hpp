#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

// What every stored object has, whatever its kind.
namespace troupe {

/// Each refers only to those before it.
enum class kind : std::uint8_t {
  environment,
  package,
  secret,
  config_map,
  function,
  http_trigger,
  watch_trigger,
  time_trigger,
  queue_trigger,
  canary,
};

struct kind_info {
  kind id;
  std::string_view name;
  std::string_view plural;
  std::string_view api_version;

  /// Fission's kinds have a `spec`, a `status` and a generation. Kubernetes' own hold plain data.
  [[nodiscard]] constexpr bool has_status() const { return api_version != "v1"; }

  [[nodiscard]] constexpr std::string_view api_root() const {
    return has_status() ? "/apis/fission.io/v1" : "/api/v1";
  }
};

inline constexpr std::array all_kinds{
    kind_info{kind::environment, "Environment", "environments", "fission.io/v1"},
    kind_info{kind::package, "Package", "packages", "fission.io/v1"},
    kind_info{kind::secret, "Secret", "secrets", "v1"},
    kind_info{kind::config_map, "ConfigMap", "configmaps", "v1"},
    kind_info{kind::function, "Function", "functions", "fission.io/v1"},
    kind_info{kind::http_trigger, "HTTPTrigger", "httptriggers", "fission.io/v1"},
    kind_info{kind::watch_trigger, "KubernetesWatchTrigger", "kuberneteswatchtriggers",
              "fission.io/v1"},
    kind_info{kind::time_trigger, "TimeTrigger", "timetriggers", "fission.io/v1"},
    kind_info{kind::queue_trigger, "MessageQueueTrigger", "messagequeuetriggers", "fission.io/v1"},
    kind_info{kind::canary, "CanaryConfig", "canaryconfigs", "fission.io/v1"},
};

[[nodiscard]] constexpr const kind_info& info_of(kind id) {
  return all_kinds.at(static_cast<std::size_t>(id));
}

/// Where a node runs, which decides what an object may ask for.
enum class platform : std::uint8_t { machine, cluster };

struct object_key {
  std::string ns;
  std::string name;

  [[nodiscard]] std::string text() const { return ns + '/' + name; }

  auto operator<=>(const object_key&) const = default;
};

using string_map = std::map<std::string, std::string, std::less<>>;

struct object_meta {
  object_key key;
  std::string uid;
  std::string resource_version;
  std::string created; ///< RFC 3339 in UTC, so that text order is time order.
  std::int64_t generation = 0;
  string_map labels;
  string_map annotations;
};

} // namespace troupe
