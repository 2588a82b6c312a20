#pragma once

// The routes and timers of a project's functions.

#include "cli/client.hpp"
#include "cli/specs/folder.hpp"

namespace troupe::cli {

/// Changes the one route of a project without a file. It is named as its function is.
[[nodiscard]] json::object route_from_flags(const arguments& args, const client& node,
                                            json::object route, const json::array& methods);

[[nodiscard]] std::vector<spec_object>
triggers_from_file(const document& file, const std::string& function, const json::object& settings,
                   const client& node, const json::array& methods);

/// Where the route is served. `router_url` is from `find_router`.
[[nodiscard]] std::string url_of(const json::object& route, const std::string& router_url);

/// The URL of the installation's public listener.
[[nodiscard]] std::string find_router(const client& node);

} // namespace troupe::cli
