#pragma once

#include "messages/positions.hpp"

#include <filesystem>
#include <memory>

namespace troupe::local {

/// A database of its own, so that a timer never waits behind a large object.
[[nodiscard]] std::unique_ptr<position_store> open_position_file(const std::filesystem::path& file);

} // namespace troupe::local
