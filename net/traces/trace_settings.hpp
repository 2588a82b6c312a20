#pragma once

#include "base/time.hpp"
#include "net/blocking/client.hpp"
#include "resources/kinds.hpp"

namespace troupe::net {

struct trace_settings {
  std::string url;
  bool uses_grpc = false;
  string_map headers;
  tls_options tls;
  duration timeout = 10s;
  duration batch_delay = 5s;
  string_map resource; ///< The attributes of this node.

  double sampled_share = 1;
  bool follows_caller = true; ///< A caller's own choice to sample comes before `sampled_share`.
};

/// Reads the standard `OTEL_*` variables. Nothing unless they name an endpoint. `lookup` is like
/// `getenv`. Throws for a value that is bad or unsupported, naming the variable.
[[nodiscard]] std::optional<trace_settings>
read_trace_settings(const std::function<const char*(const char*)>& lookup);

} // namespace troupe::net
