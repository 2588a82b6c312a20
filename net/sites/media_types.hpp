#pragma once

#include <string_view>

namespace troupe::net {

/// By the file's extension. The list is ours, so that every node gives the same answer.
[[nodiscard]] std::string_view media_type_of(std::string_view file_name);

/// Whether content of this type gains from compression.
[[nodiscard]] bool is_compressible(std::string_view media_type);

} // namespace troupe::net
