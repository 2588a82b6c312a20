#pragma once

#include "cli/output.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace troupe::cli {

/// `layout`, and a column for each figure of memory or CPU that any of the workers has.
[[nodiscard]] inline columns with_usage(columns layout, const json::array& workers) {
  const auto add = [&](const char* heading, const char* field, std::string (*show)(double)) {
    const auto has_it = [field](const json::value& one) {
      return value_at(one, {field}).is_number();
    };
    if (std::ranges::any_of(workers, has_it))
      layout.push_back({heading, [=](const json::value& one) {
                          return has_it(one) ? show(real_at(one, {field})) : "-";
                        }});
  };
  add("MEMORY", "memoryBytes",
      [](double bytes) { return fmt::format("{:.1f}Mi", bytes / (1U << 20U)); });
  add("CPU", "cpuPercent", [](double percent) { return fmt::format("{:.0f}%", percent); });
  add("CPUTIME", "cpuSeconds", [](double seconds) { return fmt::format("{:.2f}s", seconds); });
  return layout;
}

} // namespace troupe::cli
