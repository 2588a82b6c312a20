#pragma once

#include <optional>
#include <string_view>

namespace troupe {

/// Kubernetes' notation, such as `500m`, `128Mi`, `0.5G` or `1e9`.
[[nodiscard]] std::optional<double> parse_quantity(std::string_view text);

} // namespace troupe
