#include "net/traces/trace_context.hpp"

#include "base/text.hpp"

#include <fmt/core.h>

namespace troupe::net {

std::optional<trace_context> trace_context::parse(std::string_view header) {
  constexpr std::string_view form = "00-00000000000000000000000000000000-0000000000000000-00";
  // A later version may add fields.
  const auto ends_well =
      header.size() == form.size() ||
      (header.size() > form.size() && header[form.size()] == '-' && !header.starts_with("00"));
  if (!ends_well || header.starts_with("ff"))
    return std::nullopt;
  constexpr std::string_view digits = "0123456789abcdef";
  for (std::size_t i = 0; i < form.size(); ++i)
    if (form[i] == '-' ? header[i] != '-' : digits.find(header[i]) == std::string_view::npos)
      return std::nullopt;
  const auto number = [&](std::size_t at, std::size_t length) {
    return parse_integer<std::uint64_t>(header.substr(at, length), 16).value_or(0);
  };
  const trace_context found{number(3, 16), number(19, 16), number(36, 16), number(53, 2) % 2 == 1};
  if ((found.trace_high | found.trace_low) == 0 || found.span == 0)
    return std::nullopt;
  return found;
}

std::string trace_context::text() const {
  return fmt::format("00-{:016x}{:016x}-{:016x}-0{:d}", trace_high, trace_low, span, is_sampled);
}

} // namespace troupe::net
