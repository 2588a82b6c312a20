#pragma once

#include "base/time.hpp"
#include "net/proxy/addresses.hpp"

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

namespace troupe::net {

/// How a call reaches a worker. The defaults are those of Fission's chart.
struct round_tripper_settings {
  /// The first connect timeout, and the first pause between attempts.
  duration timeout = 50ms;
  /// Multiplies `timeout` after each attempt.
  unsigned exponent = 2;
  unsigned max_attempts = 10;
  /// After this many connect timeouts the worker is given up.
  unsigned max_connect_timeouts = 5;
  duration tcp_keep_alive = 30s;
  bool disable_keep_alive = false;
  /// By default as many as were in use at once, which the worker's slots bound.
  unsigned max_idle_per_worker = std::numeric_limits<unsigned>::max();
  /// Caps the wait for a slot, which is otherwise the function's `SpecializationTimeout`.
  std::optional<duration> max_wait;
  duration stream_idle_timeout = 60s;
};

/// What the router takes from Fission's variables.
struct router_settings {
  round_tripper_settings round_tripper;
  bool structured_errors = true;
  bool use_encoded_path = false;
  bool debug = false;
  bool displays_access_log = false;

  /// Variables that are set but have no effect here.
  std::vector<std::string> ignored;
};

/// Limits on what clients may use.
struct client_limits {
  std::size_t max_connections = 100'000;
  std::size_t max_header_bytes = 65'536;
  duration header_timeout = 10s;
  duration stall_timeout = 60s; ///< Without progress in a body, in either direction.
  duration keep_alive_timeout = 75s;
  std::size_t max_waiting = 10'000; ///< For one function.
  std::uint64_t max_body_bytes = 0; ///< On the public listener. Zero is any size.
  address_ranges trusted_proxies = {};
};

struct auth_settings {
  std::string username;
  std::string password;
  std::string signing_key;
  std::string path;
  duration expiry{};
  std::string issuer;
};

struct mcp_settings {
  std::string signing_key; ///< Empty admits no JWT.
  bool admits_anyone = false;
};

struct redirect_settings {
  std::uint16_t port = 443;
  std::string challenges_root; ///< Where an ACME client puts its answers. Empty for none.
};

/// `lookup` is like `getenv`. Throws for a bad value, naming the variable.
[[nodiscard]] router_settings
read_router_settings(const std::function<const char*(const char*)>& lookup);

} // namespace troupe::net
