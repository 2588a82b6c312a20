#pragma once

#include "base/files.hpp"

#include <atomic>

namespace troupe {

/// During a restart, two or more processes share a data folder. This says what falls to ours.
///
/// A claim is a lock on one byte of a file, so it ends with its process however that ends. Safe to
/// use from several threads.
class duty {
public:
  enum class phase : std::uint8_t {
    standby, ///< Its predecessor still serves.
    active,
    leaving, ///< Its successor serves.
  };

  /// Of a process that never has company.
  duty() = default;
  /// Leaves the file's first byte to the caller.
  duty(const fs::path& lock_file, phase first);

  [[nodiscard]] phase current() const { return phase_; }
  void enter(phase next) { phase_ = next; }

  [[nodiscard]] bool has_company() const;

  /// For what only one process may do or have. Returns false if another has it.
  [[nodiscard]] bool claim(std::string_view name) const;
  void release(std::string_view name) const;
  [[nodiscard]] bool is_claimed_elsewhere(std::string_view name) const;

private:
  [[nodiscard]] bool lock(off_t byte, short type) const;
  [[nodiscard]] bool is_locked_elsewhere(off_t byte) const;

  file_descriptor file_;
  std::atomic<phase> phase_ = phase::active;
};

} // namespace troupe
