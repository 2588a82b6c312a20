#pragma once

#include "resources/capabilities.hpp"

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>

// What every stored object has, whatever its kind.
namespace troupe {

enum class kind : std::uint8_t {
  environment,
  package,
  secret,
  config_map,
  version,
  function,
  alias,
  http_trigger,
  watch_trigger,
  time_trigger,
  queue_trigger,
  canary,
};

/// How objects of a kind relate to functions.
enum class kind_role : std::uint8_t {
  part, ///< Functions refer to it.
  function,
  history, ///< A version or an alias. A cluster may lack its CRD, since Fission v1.27 has none.
  trigger, ///< It refers to functions, and the node with the triggers role writes its status.
};

struct resource_base;

struct kind_info {
  kind id;
  std::string_view name;
  std::string_view plural;
  std::string_view api_version;
  kind_role role;
  std::string_view commands;  ///< The CLI's names for it, between commas.
  std::string_view noun;      ///< In the CLI's messages.
  std::string_view file_stem; ///< Of the files that `--spec` writes.
  std::shared_ptr<resource_base> (*parse)(kind, std::string_view json, capabilities);

  /// Fission's kinds have a `spec`, a `status` and a generation. Kubernetes' own hold plain data.
  [[nodiscard]] bool has_status() const { return api_version != "v1"; }
  [[nodiscard]] std::string_view api_root() const {
    return has_status() ? "/apis/fission.io/v1" : "/api/v1";
  }
};

/// Each kind refers only to kinds before it.
[[nodiscard]] std::span<const kind_info> all_kinds();

[[nodiscard]] const kind_info& info_of(kind id);

/// By a column such as `&kind_info::plural`. Null if no kind has that value.
[[nodiscard]] const kind_info* find_kind(std::string_view kind_info::*column,
                                         std::string_view value);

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
