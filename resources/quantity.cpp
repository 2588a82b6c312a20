#include "resources/quantity.hpp"

#include "base/text.hpp"

#include <re2/re2.h>

#include <cmath>
#include <string>

namespace troupe {

std::optional<double> parse_quantity(std::string_view text) {
  static const RE2 notation{"([0-9.]+(?:[eE][-+]?[0-9]+)?)(?:([mkKMGTP])(i?))?"};
  double count = 0;
  std::string prefix;
  std::string binary;
  if (!RE2::FullMatch(text, notation, &count, &prefix, &binary) || prefix + binary == "mi")
    return std::nullopt;
  if (prefix.empty())
    return count;
  if (prefix == "m")
    return count / 1000;
  const auto power = std::string_view{" KMGTP"}.find(to_upper(prefix.front()));
  return count * std::pow(binary.empty() ? 1000.0 : 1024.0, static_cast<double>(power));
}

} // namespace troupe
