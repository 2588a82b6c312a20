#pragma once

#include "local/launcher/pressure_guard.hpp"
#include "local/launcher/process.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace troupe::local {

inline constexpr std::uint64_t mebibyte = 1U << 20U;

/// How soon a process could have taken that much more memory, and at least 10 ms.
[[nodiscard]] duration time_to_fill(std::uint64_t bytes);

/// The memory of a process and its descendants, counted as `memory_guard` does.
[[nodiscard]] std::uint64_t bytes_held_by(pid_t process, bool has_own_tmp);

/// Kills a process whose whole tree holds more memory than its limit, or that the pressure guard
/// picks. It polls instead of using a control group, which only a privileged or specially started
/// node could make.
///
/// What counts is what the kernel could not reclaim: anonymous memory, private or shared, and in a
/// sandbox the files in `/tmp` and `/dev/shm`.
class memory_guard {
public:
  memory_guard(const process& guarded, std::uint64_t limit, bool has_own_tmp,
               pressure_guard& pressure, std::function<std::string()> owner);
  memory_guard(const memory_guard&) = delete;
  memory_guard& operator=(const memory_guard&) = delete;
  ~memory_guard() { pressure_.remove(*this); }

  /// Enforces the limit. Returns when to call it again: sooner, the closer the limit is.
  [[nodiscard]] duration look();

  // For any thread.
  /// The same for all the workers of a function.
  [[nodiscard]] std::string owner() const { return owner_(); }
  [[nodiscard]] std::uint64_t count_bytes() const;
  [[nodiscard]] std::uint64_t count_tasks() const;
  /// `why` follows the words "was killed".
  void kill(const std::string& why);

  /// Why the process was killed, if this guard killed it.
  [[nodiscard]] std::optional<std::string> verdict() const;

private:
  const process& guarded_;
  std::uint64_t limit_; ///< Zero is none.
  bool has_own_tmp_;
  pressure_guard& pressure_;
  std::function<std::string()> owner_;
  std::vector<pid_t> tree_;
  time_point next_census_;
  mutable std::mutex mutex_;
  std::optional<std::string> verdict_;
};

} // namespace troupe::local
