#pragma once

#include "base/text.hpp"

#include <array>
#include <cstdint>
#include <string_view>

namespace troupe {

inline constexpr std::array<std::string_view, 9> http_methods{
    "GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "CONNECT", "OPTIONS", "TRACE"};

/// One bit for each of `http_methods`.
using method_set = std::uint16_t;

/// The set of just the named method, ignoring case. Empty for an unknown method.
[[nodiscard]] inline method_set method_bit(std::string_view name) {
  for (std::size_t i = 0; i < http_methods.size(); ++i)
    if (equal_ignoring_case(name, http_methods[i]))
      return static_cast<method_set>(1U << i);
  return 0;
}

} // namespace troupe
