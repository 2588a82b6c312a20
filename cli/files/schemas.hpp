#pragma once

#include "base/json.hpp"

#include <string>
#include <string_view>

namespace troupe::cli {

struct kind_schema {
  std::string name; ///< In its right case. Empty for a kind that we do not know.
  /// OpenAPI's `type`, `properties`, `additionalProperties` and `items`. With `open`, an object has
  /// more properties than are listed.
  const json::value& schema;
};

/// The kind's schema from our CRDs, which are built into the program.
[[nodiscard]] kind_schema schema_of(std::string_view kind_name);

} // namespace troupe::cli
