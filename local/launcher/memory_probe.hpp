#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <fstream>
#include <limits>

namespace troupe::local {

/// In bytes, of the machine or of the tightest control group around this process.
struct memory_supply {
  std::uint64_t capacity = 0;
  std::uint64_t available = 0; ///< With what the kernel could reclaim, or swap out on a machine.
};

[[nodiscard]] memory_supply measure_memory();

/// The numbers after these names, in one of the kernel's files that has a name first in each line.
template <std::size_t Count>
[[nodiscard]] std::array<std::uint64_t, Count>
figures_in(const std::filesystem::path& file, const std::array<std::string_view, Count>& names) {
  std::array<std::uint64_t, Count> figures{};
  std::ifstream table{file};
  for (std::string name; table >> name;
       table.ignore(std::numeric_limits<std::streamsize>::max(), '\n'))
    if (const auto* found = std::ranges::find(names, name); found != names.end())
      table >> figures.at(static_cast<std::size_t>(found - names.begin()));
  return figures;
}

} // namespace troupe::local
