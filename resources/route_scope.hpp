#pragma once

#include "resources/resources.hpp"

namespace troupe {

/// A part of the route table, written as `HOST`, `HOST/PATH` or `/PATH`.
class route_scope {
public:
  /// Throws `errc::bad_request` with the reason.
  explicit route_scope(std::string_view text);

  /// Whether every request that the route can match lies in this part. A scope without a host
  /// covers no route with one, since that would outrank the host's other routes.
  [[nodiscard]] bool covers(const trigger_spec& route) const;

private:
  std::string host_;
  path_template path_;
};

} // namespace troupe
