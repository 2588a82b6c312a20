#pragma once

#include "messages/calls.hpp"
#include "resources/invocation.hpp"

namespace troupe {

/// A function or an administrator names a key in this, percent-encoded.
inline constexpr std::string_view key_header = "X-Troupe-Key";
/// The keys whose turns wait for a call.
inline constexpr std::string_view chain_header = "X-Troupe-Chain";

/// Of the JSON in which a turn states its changes.
inline constexpr std::size_t max_changes_bytes = 4U << 20U;

[[nodiscard]] std::string changes_too_large();

/// One key of a function, or one run of a workflow. The function's name is not qualified.
struct actor_id {
  object_key function;
  std::string key;

  [[nodiscard]] std::string text() const { return function.text() + '/' + key; }
};

/// Empty if that may be a key, and otherwise why not.
[[nodiscard]] std::string error_in_key(std::string_view key);

/// The key of a call that has passed the router; `path` has its query. Only without `keyed` may it
/// be empty.
[[nodiscard]] outcome<std::string> key_of(const keyed_spec* keyed, const header_list& headers,
                                          std::string_view path);

} // namespace troupe
