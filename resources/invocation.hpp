#pragma once

#include "base/time.hpp"

#include <array>
#include <cstdint>
#include <string>

// What a function says about its stored calls and its state.
namespace troupe {

/// The limit of a stored call's body, of a topic's event and of a key's value.
inline constexpr std::size_t max_stored_body_bytes = 16U << 20U;

/// The limit of a delay, of an age and of a pause between attempts.
inline constexpr duration max_stored_wait = 366 * 24h;

/// With the defaults, the pauses add up to more than a quarter of an hour.
struct retry_policy {
  std::uint32_t max_attempts = 15;
  duration base = 1s;
  duration cap = 5min;
  bool has_jitter = true;

  bool operator==(const retry_policy&) const = default;
};

/// Who hears how a call has ended. At most one of the two is set.
struct call_destination {
  std::string function = {}; ///< May be qualified, as in `orders:prod`.
  std::string topic = {};

  bool operator==(const call_destination&) const = default;
};

struct invocation_policy {
  static constexpr std::size_t default_concurrency = 32;
  /// A run mostly waits: for its steps' calls, and for each step's commit.
  static constexpr std::size_t default_runs = 128;

  retry_policy retry;
  duration max_age = 6h; ///< From when the call is first due.
  call_destination on_success;
  call_destination on_failure;
  std::size_t concurrency = 0; ///< Zero leaves it to the function's slots.
  duration interval{};         ///< Between two starts, in the long run. Zero is no limit.
  std::uint64_t max_calls = 1'000'000;
  std::uint64_t max_bytes = 1U << 30U;

  bool operator==(const invocation_policy&) const = default;
};

struct state_spec {
  std::string keyspace;
  duration default_ttl{}; ///< Zero is for ever.
  std::uint64_t max_value_bytes = 262'144;
  std::uint64_t max_keys = 10'000;

  bool operator==(const state_spec&) const = default;
};

/// Makes each of a function's keys an actor.
struct keyed_spec {
  enum class source : std::uint8_t { param, header, query };

  source from = source::param;
  std::string name;
  duration lifetime{}; ///< After a key's last change. Zero is for ever.

  [[nodiscard]] std::string text() const {
    constexpr std::array prefixes{"param:", "header:", "query:"};
    return prefixes.at(static_cast<std::size_t>(from)) + name;
  }
  bool operator==(const keyed_spec&) const = default;
};

/// With the value `true`, a function's keyspace outlasts it.
inline constexpr std::string_view retain_state_annotation = "fission.io/state-retain";

enum class invocation_mode : std::uint8_t { as_asked, async, sync };

} // namespace troupe
