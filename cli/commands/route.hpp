#pragma once

#include "cli/client.hpp"

// What `fn create --url` shares with `route create`.
namespace troupe::cli {

/// `--url`, `--prefix` and `--method`.
[[nodiscard]] flags path_flags();

/// `--createingress`, and the other flags that describe an Ingress.
[[nodiscard]] flags ingress_flags();
void store_ingress(const arguments& args, json::object& spec);

/// The checked trigger that `path_flags` ask for beside a new function, if they do.
[[nodiscard]] std::optional<json::object>
draft_function_route(const arguments& args, const client& node, const json::object& function);

} // namespace troupe::cli
