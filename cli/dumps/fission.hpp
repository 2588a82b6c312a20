#pragma once

#include "cli/dumps/snapshot.hpp"

#include <functional>

// Reading from a Fission that is running.

namespace troupe::cli {

/// Takes `/v1/archive?id=...`. The response may have any status.
using storage_reader = std::function<net::http_response(const std::string& target)>;

/// Reads from `FISSION_STORAGESVC_URL`, or else the storage service of the flags' cluster.
[[nodiscard]] storage_reader fission_storage(const arguments& args);

[[nodiscard]] storage_reader storage_behind(const std::string& controller_url);

/// Adds all that a controller's `/v2` API has, or failing that its `/v1`.
void read_controller(const std::string& url, snapshot& result);

} // namespace troupe::cli
