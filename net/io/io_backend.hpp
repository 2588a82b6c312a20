#pragma once

#include <cstdint>
#include <string>

namespace troupe::net {

/// How an event loop talks to the kernel.
enum class io_backend : std::uint8_t { epoll, io_uring };

/// Why this process cannot use io_uring. Empty if it can.
[[nodiscard]] std::string obstacle_to_io_uring();

/// io_uring where it works, unless the kernel would count an idle node's time as waiting for disks.
[[nodiscard]] io_backend best_io_backend();

} // namespace troupe::net
