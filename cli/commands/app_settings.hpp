#pragma once

// The flags that say how an app runs, which `fn` and `deploy` share.

#include "cli/apps/languages.hpp"
#include "cli/command.hpp"

namespace troupe::cli {

/// Marks a function whose handler format the CLI chose, and may choose again for new code.
inline constexpr std::string_view detected_annotation = "troupe/detected";

[[nodiscard]] flags app_flags();

/// Stores `app_flags`. Without `--handler`, it looks whether the code can have only one format.
void store_app_settings(const arguments& args, json::object& function);

/// Takes `NAME:/path`, or `NAME-` to remove that volume from the function.
void store_volume(const std::string& given, json::object& spec);

/// Whether the function's routes should take every method, unless they name some.
[[nodiscard]] bool is_app(const json::object& function);
/// What `--handler` or `--workflow` says. Empty without either.
[[nodiscard]] std::string chosen_handler(const arguments& args);

/// `--key-from` and `--key-ttl`.
void store_keys(const arguments& args, json::object& spec);

/// Whether the function is keyed or a workflow.
[[nodiscard]] bool takes_turns(const json::object& function);

/// For a route to an app that names none.
[[nodiscard]] json::array usual_methods(const json::object& function);

} // namespace troupe::cli
