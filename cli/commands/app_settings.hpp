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
[[nodiscard]] json::array methods_of_apps();

} // namespace troupe::cli
