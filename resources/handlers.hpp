#pragma once

// Handler formats: the ways in which a function's code can be called.

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

namespace troupe {

enum class served_by : std::uint8_t {
  runtime, ///< A runtime loads the code.
  command, ///< The function's own command listens on a port.
  node,    ///< The router serves the package's files, with no worker.
};

struct handler_format {
  std::string_view name;
  served_by server;
  std::uint32_t slots; ///< The calls that one worker takes at once, unless the function says.

  /// An app is written for a server of its own, and expects the public host and every method.
  [[nodiscard]] bool is_app() const { return name != "fission"; }
};

inline constexpr std::array handler_formats{
    handler_format{"fission", served_by::runtime, 1},
    handler_format{"wsgi", served_by::runtime, 16},
    handler_format{"asgi", served_by::runtime, 100},
    handler_format{"fetch", served_by::runtime, 100},
    handler_format{"node-http", served_by::runtime, 100},
    handler_format{"flask-request", served_by::runtime, 16},
    handler_format{"lambda", served_by::runtime, 1}, // Lambda code may rely on running alone.
    handler_format{"workflow", served_by::runtime, 32},
    handler_format{"server", served_by::command, 100},
    handler_format{"static", served_by::node, 1},
};

/// Null for an unknown name. An empty one means Fission's format.
[[nodiscard]] constexpr const handler_format* find_handler(std::string_view name) {
  const auto* found =
      std::ranges::find(handler_formats, name.empty() ? "fission" : name, &handler_format::name);
  return found == handler_formats.end() ? nullptr : found;
}

} // namespace troupe
