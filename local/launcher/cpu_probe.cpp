#include "local/launcher/cpu_probe.hpp"

#include "base/text.hpp"
#include "base/time.hpp"
#include "local/launcher/process.hpp"

#include <sched.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <limits>
#include <thread>

namespace troupe::local {

namespace {

constexpr duration window = 100ms;

/// Above this share of the cores, the machine counts as full. Workers that hand calls back and
/// forth never reach 100%, and a verdict of "not full" doubles their number.
constexpr double full = 0.7;

/// On a full machine, a function that uses less than this much of one core is not the reason. It
/// is waiting for something else, and more workers would help it.
constexpr double noticeable = 0.25;

cpu_set_t allowed_cores() {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

double sum_of(const std::vector<std::string_view>& fields, std::size_t first, std::size_t count) {
  double sum = 0;
  for (auto i = first; i < std::min(first + count, fields.size()); ++i)
    sum += static_cast<double>(parse_integer<std::int64_t>(fields[i]).value_or(0));
  return sum;
}

double ticks_used_by(const std::vector<pid_t>& processes) {
  double ticks = 0;
  for (const auto id : with_descendants(processes)) {
    std::string line;
    std::getline(std::ifstream{"/proc/" + std::to_string(id) + "/stat"}, line);
    // The fields after the name, which may hold anything, include the user and system time of the
    // process and of its ended children.
    ticks += sum_of(split(std::string_view{line}.substr(line.rfind(')') + 1), ' '), 12, 4);
  }
  return ticks;
}

double idle_ticks() {
  const auto cores = allowed_cores();
  double ticks = 0;
  std::ifstream table{"/proc/stat"};
  for (std::string line; std::getline(table, line) && line.starts_with("cpu");) {
    const auto fields = split(line, ' ');
    if (const auto core = parse_integer<unsigned>(fields[0].substr(3));
        core && CPU_ISSET(*core, &cores))
      ticks += sum_of(fields, 4, 2);
  }
  return ticks;
}

/// In cores, of which a quota may give a fraction.
double cpu_capacity() {
  const auto allowed = allowed_cores();
  const auto cores = static_cast<double>(std::max(CPU_COUNT(&allowed), 1));
  fs::path own_group;
  std::ifstream groups{"/proc/self/cgroup"};
  for (std::string line; std::getline(groups, line);)
    if (line.starts_with("0::"))
      own_group = line.substr(3);
  return std::min(cores, cpu_quota("/sys/fs/cgroup", own_group));
}

} // namespace

double cpu_quota(const fs::path& hierarchy, const fs::path& group) {
  auto least = std::numeric_limits<double>::infinity();
  for (auto below = group.relative_path();; below = below.parent_path()) {
    double quota = 0;
    double period = 0;
    if (std::ifstream limit{hierarchy / below / "cpu.max"}; limit >> quota >> period && period > 0)
      least = std::min(least, quota / period);
    if (below.empty())
      return least;
  }
}

std::size_t usable_cores() {
  return std::max<std::size_t>(static_cast<std::size_t>(std::ceil(cpu_capacity())), 1);
}

double cpu_seconds_of(pid_t process) {
  return ticks_used_by({process}) / static_cast<double>(sysconf(_SC_CLK_TCK));
}

bool is_cpu_saturated_by(const std::vector<pid_t>& processes) {
  const auto start = steady_clock::now();
  const auto used_before = ticks_used_by(processes);
  const auto idle_before = idle_ticks();
  std::this_thread::sleep_for(window);
  const auto ticks_per_core = std::chrono::duration<double>{steady_clock::now() - start}.count() *
                              static_cast<double>(sysconf(_SC_CLK_TCK));
  const auto used = (ticks_used_by(processes) - used_before) / ticks_per_core;
  const auto idle = (idle_ticks() - idle_before) / ticks_per_core;
  const auto cores = cpu_capacity();
  return used >= full * cores || (idle <= (1 - full) * cores && used >= noticeable);
}

} // namespace troupe::local
