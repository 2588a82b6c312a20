#include "local/launcher/memory_probe.hpp"

#include "base/text.hpp"
#include "local/launcher/process.hpp"

#include <algorithm>
#include <array>
#include <fstream>

namespace troupe::local {

namespace {

/// Where one version of control groups keeps its figures.
struct group_files {
  std::string_view controller; ///< As /proc/self/cgroup names it.
  const char* hierarchy;
  const char* limit;
  const char* usage;
  const char* active_cache;
  const char* inactive_cache;
};

constexpr std::array versions{group_files{"", "/sys/fs/cgroup", "memory.max", "memory.current",
                                          "active_file", "inactive_file"},
                              group_files{"memory", "/sys/fs/cgroup/memory",
                                          "memory.limit_in_bytes", "memory.usage_in_bytes",
                                          "total_active_file", "total_inactive_file"}};

/// Zero for a file that is missing, or that says `max`.
std::uint64_t number_in(const fs::path& file) {
  std::uint64_t number = 0;
  std::ifstream{file} >> number;
  return number;
}

void narrow(memory_supply& supply, const group_files& files, const fs::path& group,
            std::uint64_t machine) {
  for (auto below = group.relative_path();; below = below.parent_path()) {
    const auto folder = files.hierarchy / below;
    if (const auto limit = number_in(folder / files.limit); limit > 0 && limit < machine) {
      const auto [active, inactive] =
          figures_in<2>(folder / "memory.stat", {files.active_cache, files.inactive_cache});
      const auto room = limit + active + inactive;
      supply.capacity = std::min(supply.capacity, limit);
      supply.available =
          std::min(supply.available, room - std::min(room, number_in(folder / files.usage)));
    }
    if (below.empty())
      return;
  }
}

} // namespace

memory_supply measure_memory() {
  const auto [total, available, swap] =
      figures_in<3>("/proc/meminfo", {"MemTotal:", "MemAvailable:", "SwapFree:"});
  memory_supply supply{total << 10U, (available + swap) << 10U};
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);)
    for (const auto& files : versions)
      if (const auto fields = split(line, ':'); fields.size() == 3 && fields[1] == files.controller)
        narrow(supply, files, fields[2], total << 10U);
  return supply;
}

} // namespace troupe::local
