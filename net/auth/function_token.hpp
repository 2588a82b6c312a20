#pragma once

#include "base/digest.hpp"
#include "resources/kinds.hpp"

namespace troupe::net {

/// What a function's workers show to the function listener: `NAMESPACE.NAME.SIGNATURE`. It is not
/// stored, so every node takes it, and it ends with the function's uid.
[[nodiscard]] inline std::string function_token(std::string_view key, const object_key& function,
                                                const std::string& uid) {
  return function.ns + '.' + function.name + '.' + hmac_sha256_hex(key, "function " + uid);
}

} // namespace troupe::net
