#pragma once

#include "base/file_descriptor.hpp"
#include "base/time.hpp"

#include <termios.h>

#include <vector>

namespace troupe::cli {

/// Takes over the terminal for its lifetime, and then restores it.
class full_screen {
public:
  full_screen();
  full_screen(const full_screen&) = delete;
  full_screen& operator=(const full_screen&) = delete;
  ~full_screen();

  [[nodiscard]] static bool is_possible();
  [[nodiscard]] static std::size_t rows();

  /// Draws as much of the lines as fits the window.
  static void draw(const std::vector<std::string>& lines);

  /// Waits up to `max_wait` for `q` or a signal to end. Another key or a new size cuts it short.
  [[nodiscard]] bool is_dismissed(duration max_wait) const;

private:
  termios first_modes_{};
  file_descriptor signals_;
};

} // namespace troupe::cli
