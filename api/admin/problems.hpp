#pragma once

#include "api/context.hpp"

// What is wrong with a node, beside its functions and triggers. The overview, `troupe check`, the
// metrics and the readiness probe all ask here.
namespace troupe::api {

class exposition;

/// A sentence for each: a full disk, a certificate that cannot be had, and with `with_pools` each
/// environment whose workers fail.
[[nodiscard]] json::array problems_of_node(const context& api, bool with_pools);

void write_disk(const context& api, exposition& out);

/// `/readyz` on the admin listener, of a node that is not shutting down.
void serve_readiness(const context& api, request& call);

} // namespace troupe::api
