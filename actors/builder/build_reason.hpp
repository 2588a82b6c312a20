#pragma once

#include "messages/builds.hpp"

namespace troupe::actors {

/// Why a build failed. An exit status says little, so this adds the cause that Troupe's builders
/// print last, as `build: CAUSE`.
[[nodiscard]] std::string full_reason(const build_result& result);

} // namespace troupe::actors
