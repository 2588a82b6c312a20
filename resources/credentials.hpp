#pragma once

#include "base/json.hpp"
#include "resources/resources.hpp"

// API keys, which call routes, and API tokens, which use the management API. Each is stored as a
// Secret that has its hash, so stores, watchers, dumps and RBAC need to know nothing of them.
namespace troupe {

/// Holds the API tokens. Only the admin token may write to it.
inline constexpr std::string_view system_namespace = "troupe-system";

/// Marks a Secret as a credential. Its value is the credential's name.
inline constexpr std::string_view credential_label = "troupe/credential";

/// How the text of every key and token begins, so that scanners can find one that has leaked.
inline constexpr std::string_view credential_prefix = "troupe_";

struct credential {
  object_key key; ///< The Secret's namespace, and the credential's own name.
  std::string hash = {};
  wall_time expires = wall_time::max();
  bool calls_tools = false;     ///< Of a key.
  std::string only_within = {}; ///< The one namespace that a token is good for. Empty for all.
  bool is_read_only = false;    ///< Of a token.
  /// Where a token for one namespace may put routes. Each is the text of a `route_scope`.
  std::vector<std::string> routes = {};

  [[nodiscard]] bool is_token() const { return key.ns == system_namespace; }
  [[nodiscard]] std::string secret_name() const {
    return (is_token() ? "apitoken-" : "apikey-") + key.name;
  }
  /// As from `locator_of`.
  [[nodiscard]] std::string locator() const { return key.ns + '/' + hash; }

  /// Sets `hash`, and returns the new text that it stands for.
  [[nodiscard]] std::string generate();

  /// Gives a Secret the label and the data of this credential.
  void store_in(json::object& secret) const;

  /// Nothing unless the Secret is a well-formed credential.
  [[nodiscard]] static std::optional<credential> from(const file_set& secret);
};

/// What the credential with this text is filed under. Empty for a text of another form.
[[nodiscard]] std::string locator_of(std::string_view text);

} // namespace troupe
